package portworx

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// pxctl runs Portworx's CLI in one pod.
type pxctl struct {
	exec           kubeapi.Exec
	namespace, pod string
}

// An output is what a command prints with -j. check rejects output that lacks a field which the driver
// relies on, because decoding JSON does not.
type output interface{ check() error }

// run runs a command, and decodes what it prints if into is not nil.
func (p pxctl) run(ctx context.Context, into output, args ...string) error {
	if into == nil {
		_, err := p.output(ctx, args...)
		return err
	}
	text, err := p.output(ctx, append([]string{"-j"}, args...)...)
	if err != nil {
		return err
	}
	if err = json.Unmarshal(text, into); err == nil {
		err = into.check()
	}
	if err != nil {
		return p.failed(args, fmt.Errorf("unusable output: %w", err))
	}
	return nil
}

// output runs a command, and returns what it prints.
func (p pxctl) output(ctx context.Context, args ...string) ([]byte, error) {
	argv := []string{"/opt/pwx/bin/pxctl"}
	result, err := p.exec(ctx, kubeapi.Command{Namespace: p.namespace, Pod: p.pod, Container: "portworx", Args: append(argv, args...)})
	if err == nil && result.ExitCode != 0 {
		err = p.failed(args, fmt.Errorf("exit code %d: %.300s", result.ExitCode, bytes.TrimSpace(append(result.Stderr, result.Stdout...))))
	}
	return result.Stdout, err
}

func (p pxctl) failed(args []string, err error) error {
	return fmt.Errorf("`pxctl %s` in pod %s/%s: %w", strings.Join(args, " "), p.namespace, p.pod, err)
}

// A pxctlState is the cluster as pxctl on one node reports it.
type pxctlState struct {
	status  clusterStatus
	kvdb    kvdbMembers
	volumes volumeList
}

func (p pxctl) queryState(ctx context.Context, internalKVDB bool) (a pxctlState, err error) {
	if err := p.run(ctx, &a.status, "status"); err != nil {
		return a, err
	}
	if internalKVDB {
		if err := p.run(ctx, &a.kvdb, "service", "kvdb", "members"); err != nil {
			return a, err
		}
	}
	// Snapshots have replicas too.
	err = p.run(ctx, &a.volumes, "volume", "list", "--all")
	return a, err
}

// An enum is a value that Portworx prints either by name or by number.
type enum string

func (w *enum) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*w = enum(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(w))
}

// A count is a number that Portworx prints as an integer, a float or a string.
type count int64

func (a *count) UnmarshalJSON(data []byte) error {
	var number json.Number
	if err := json.Unmarshal(data, &number); err != nil || number == "" {
		return err
	}
	value, err := number.Float64()
	if err != nil || value < 0 || value > 1<<56 {
		return fmt.Errorf("%s is not a valid count", number)
	}
	*a = count(value)
	return nil
}

// A nodeStatus is openstorage's Status enum. The numbers that matter here are decoded to their names.
type nodeStatus string

const (
	statusOK             nodeStatus = "STATUS_OK"
	statusOffline        nodeStatus = "STATUS_OFFLINE"
	statusDecommissioned nodeStatus = "STATUS_DECOMMISSION"
)

func (s *nodeStatus) UnmarshalJSON(data []byte) error {
	var w enum
	err := w.UnmarshalJSON(data)
	*s = nodeStatus(w)
	if name, known := map[enum]nodeStatus{"2": statusOK, "3": statusOffline, "6": statusDecommissioned}[w]; known {
		*s = name
	}
	return err
}

type clusterStatus struct {
	Status  nodeStatus `json:"status"`
	Cluster struct {
		Nodes []node
	} `json:"cluster"`
}

type node struct {
	ID              string `json:"Id"`
	Name            string `json:"SchedulerNodeName"`
	Status          nodeStatus
	NonQuorumMember bool
	Pools           []struct{ TotalSize, Used count }
	NodeData        struct {
		Storage struct{ Status string } `json:"STORAGE-INFO"`
	}
}

func (s *clusterStatus) check() error {
	if s.Status != statusOK {
		return fmt.Errorf("this node's status is %q, so its view of the cluster may be stale", s.Status)
	}
	if len(s.Cluster.Nodes) == 0 {
		return errors.New("it lists no node")
	}
	seen := map[string]bool{}
	for _, n := range s.Cluster.Nodes {
		if !isID(n.ID) || seen[n.ID] || n.Status == "" || (n.Name == "" && n.Status == statusOK) {
			return fmt.Errorf("node %q is listed twice, or lacks its Id, Status or SchedulerNodeName", n.ID)
		}
		seen[n.ID] = true
	}
	return nil
}

// isID reports whether s is safe as a pxctl argument: not empty, and not read as a flag.
func isID(s string) bool { return s != "" && !strings.HasPrefix(s, "-") }

// kvdbMembers is keyed by node id.
type kvdbMembers map[string]struct{ IsHealthy *bool }

func (m *kvdbMembers) check() error {
	if len(*m) == 0 {
		return errors.New("it lists no member")
	}
	for id, member := range *m {
		if member.IsHealthy == nil {
			return fmt.Errorf("member %q has no IsHealthy", id)
		}
	}
	return nil
}
