package ceph

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// recordPrefix begins the keys of the CephCluster's annotations that hold records.
const recordPrefix = "replank.dev/evacuation-"

// A record lists a machine's OSDs with their original weights. It is stored before any change and removed
// after all of them, so it outlives the Node and the Deployments.
type record struct {
	Node    string        `json:"node"`
	Machine string        `json:"machine"`
	OSDs    []recordedOSD `json:"osds"`
	// Swap is set if the node's CRUSH host trades places with its successor's.
	Swap swap `json:"swap,omitzero"`
	// HoldOff is set instead of OSDs for a node that is stopped in place.
	HoldOff holdOff `json:"holdOff,omitzero"`
}

type recordedOSD struct {
	ID int `json:"id"`
	// UUID identifies the OSD. The id cannot, because Ceph gives a purged OSD's id to the next one.
	UUID   string `json:"uuid"`
	Host   string `json:"host,omitempty"`
	Weight int64  `json:"weight"`
	// Out means that the OSD was in, and that evacuate marks it out.
	Out bool `json:"out,omitempty"`
}

func (r record) has(o *osd) bool {
	return slices.ContainsFunc(r.OSDs, func(saved recordedOSD) bool { return saved.UUID == o.UUID })
}

// with returns a copy of the record with the OSDs added. OSDs that it already has keep their recorded weights.
func (r record) with(osds []*osd) record {
	r.OSDs = slices.Clone(r.OSDs)
	for _, o := range osds {
		if !r.has(o) {
			r.OSDs = append(r.OSDs, recordedOSD{ID: o.ID, UUID: o.UUID, Host: o.location[hostType], Weight: o.weight})
		}
	}
	return r
}

func (r record) markedOut(o *osd) bool {
	return slices.ContainsFunc(r.OSDs, func(saved recordedOSD) bool { return saved.UUID == o.UUID && saved.Out })
}

// recordKey hashes the node's name, which may be too long for an annotation key.
func recordKey(node string) string {
	sum := sha256.Sum256([]byte(node))
	return fmt.Sprintf("%s%x", recordPrefix, sum[:10])
}

// loadRecords stores a freshly read CephCluster in c, and parses its records.
func (c *cluster) loadRecords(object cephCluster) error {
	c.object, c.records = object, map[string]record{}
	for key, text := range object.Annotations {
		if !strings.HasPrefix(key, recordPrefix) {
			continue
		}
		var r record
		if err := json.Unmarshal([]byte(text), &r); err != nil || r.Machine == "" || key != recordKey(r.Node) {
			return fmt.Errorf("annotation %s of CephCluster %s/%s is not as replank wrote it. Repair or remove it", key, object.Namespace, object.Name)
		}
		c.records[r.Node] = r
	}
	return nil
}

func (c *cluster) reloadRecords(ctx context.Context) error {
	object, err := kubeapi.Get[cephCluster](ctx, c.api, clusterKind(), client.ObjectKey{Namespace: c.object.Namespace, Name: c.object.Name})
	if err != nil {
		return err
	}
	return c.loadRecords(object)
}

// updateRecord replaces a node's record with the result of change, and removes it if the result has no
// Machine. change sees the current records in c.records, and is called again after a conflict. The records
// are read after Ceph's maps, so a weight that another process has set to 0 is never recorded as the
// original.
func (c *cluster) updateRecord(ctx context.Context, node string, change func(record) (record, error)) error {
	// Conflicts are common, because the records of a whole zone's nodes may be written at once.
	backoff := wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Jitter: 4}
	return retry.RetryOnConflict(backoff, func() error {
		if err := c.reloadRecords(ctx); err != nil {
			return err
		}
		next, err := change(c.records[node])
		switch {
		case err != nil || reflect.DeepEqual(next, c.records[node]):
			return err
		case next.Machine == "":
			return kubeapi.Annotate[record](ctx, c.api, clusterKind(), &c.object, recordKey(node), nil, nil)
		}
		return kubeapi.Annotate(ctx, c.api, clusterKind(), &c.object, recordKey(node), &next, nil)
	})
}

// removeRecord removes a node's record, unless it belongs to another machine.
func (c *cluster) removeRecord(ctx context.Context, node, machine string) error {
	return c.updateRecord(ctx, node, func(r record) (record, error) {
		if r.Machine == machine {
			return record{}, nil
		}
		return r, nil
	})
}
