package portworx

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/replank/replank/internal/sandbox/storage"
)

// options are the flags of all commands.
type options struct {
	json, cancel, force bool
	repl, moveTimeout   int
	node                string
}

// Exec implements storage.Executor. It has the commands that a roll needs, and
// prints all lists but the options only as JSON.
func (m *model) Exec(_ context.Context, c storage.Command) (int, error) {
	pod := m.Pods.Get(c.Namespace, c.Pod)
	if pod == nil || pod.Labels["name"] != storagePod || c.Container != storagePod || c.Args[0] != "/opt/pwx/bin/pxctl" {
		return 0, fmt.Errorf("exec: %q: executable file not found in $PATH", c.Args[0])
	}
	out, err := m.pxctl(pod.Spec.NodeName, c.Args[1:])
	if err != nil {
		fmt.Fprintln(c.Stderr, err)
		return 1, nil
	}
	if m.garbled.Load() {
		out = out[:len(out)/2]
	}
	_, err = c.Stdout.Write(append(out, '\n'))
	return 0, err
}

func (m *model) pxctl(host string, args []string) ([]byte, error) {
	var o options
	flags := pflag.NewFlagSet("pxctl", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVarP(&o.json, "json", "j", false, "")
	flags.BoolP("all", "a", false, "")
	flags.BoolVarP(&o.cancel, "cancel", "c", false, "")
	flags.BoolVarP(&o.force, "force", "f", false, "")
	flags.IntVarP(&o.repl, "repl", "r", 1, "")
	flags.IntVar(&o.moveTimeout, "repl-move-timeout", -1, "")
	flags.StringVarP(&o.node, "node", "n", "", "")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	self, words := m.nodeNamed(host), flags.Args()
	switch command := strings.Join(words, " "); {
	case self == nil:
		return nil, errors.New("PX is not running on this host")
	case command == "status" && o.json:
		return json.Marshal(m.describeStatus(self))
	case !m.inQuorum(nil):
		return nil, errors.New("PX is not in quorum")
	case command == "service kvdb members" && o.json:
		return json.Marshal(m.describeKVDB())
	case command == "volume list" && o.json:
		return json.Marshal(m.describeVolumes())
	case command == "cluster options list" && !o.json:
		return fmt.Appendf(nil, "Auto decommission timeout (minutes)  :  20\nReplica move timeout (minutes)       :  %d\nRe-add timeout (minutes)             :  1440", m.moveTimeout), nil
	case command == "cluster options update" && o.moveTimeout >= 0:
		defer m.Cluster.Wake()
		m.moveTimeout = o.moveTimeout
		return []byte("Successfully updated cluster-wide options"), nil
	case len(words) == 3 && strings.HasPrefix(command, "volume ha-update "):
		defer m.Cluster.Wake()
		return []byte("Update Volume Replication: Replication update started successfully for volume " + words[2]), m.haUpdate(words[2], o)
	case len(words) == 3 && strings.HasPrefix(command, "cluster delete "):
		defer m.Cluster.Wake()
		return []byte("Node " + words[2] + " successfully deleted."), m.decommission(words[2], o.force)
	}
	return nil, errors.New("the sandbox's pxctl has: -j status, -j service kvdb members, -j volume list, volume ha-update, cluster delete, cluster options list and update")
}

func (m *model) haUpdate(id string, o options) error {
	v, n := m.volume(id), m.node(func(n *node) bool { return n.id == o.node })
	switch {
	case v == nil:
		return fmt.Errorf("volume %s not found", id)
	case o.cancel && v.adding == nil:
		return errors.New("no ha-increase is in progress")
	case o.cancel:
		v.adding = nil
	case v.adding != nil:
		return errors.New("a replication update is already in progress")
	case o.repl < 1 || o.repl > maxReplicas:
		return errors.New("the replication factor must be in the range 1 to 3")
	case n == nil:
		return fmt.Errorf("node %q not found", o.node)
	case o.repl == len(v.replicas)+1 && !v.on(n) && m.online(n):
		v.adding = &replica{node: n}
	case o.repl == len(v.replicas)-1 && v.on(n) && m.serving(v, n) > 0:
		m.drop(v, n)
	default:
		return fmt.Errorf("cannot go from %d to %d replicas with node %s", len(v.replicas), o.repl, n.id)
	}
	return nil
}

func (m *model) decommission(id string, force bool) error {
	n := m.node(func(n *node) bool { return n.id == id })
	switch {
	case n == nil:
		return fmt.Errorf("node %s not found", id)
	case m.online(n):
		return errors.New("the node must be offline or in maintenance mode")
	case !force && slices.ContainsFunc(m.volumes, func(v *volume) bool { return v.on(n) && len(v.replicas) == 1 }):
		return errors.New("the node has the only replica of a volume")
	}
	for _, v := range m.volumes {
		m.drop(v, n)
		if v.adding != nil && v.adding.node == n {
			v.adding = nil
		}
	}
	m.nodes = slices.DeleteFunc(m.nodes, func(other *node) bool { return other == n })
	return nil
}
