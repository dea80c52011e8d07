package harness

import (
	"context"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/verdict"
)

// BootID returns the boot id that a Node shows.
func (s *Sandbox) BootID(t testing.TB, name string) string {
	t.Helper()
	var node corev1.Node
	if err := s.Client.Get(t.Context(), client.ObjectKey{Name: name}, &node); err != nil {
		t.Fatalf("read node %s: %v", name, err)
	}
	return node.Status.NodeInfo.BootID
}

// Reboot reboots a node as a person would, and waits for its new boot id.
func (s *Sandbox) Reboot(t testing.TB, node string) {
	t.Helper()
	before := s.BootID(t, node)
	s.Fault(t, "reboot-node", node)
	Eventually(t, "a new boot id on "+node, func(context.Context) (bool, error) { return s.BootID(t, node) != before, nil })
}

// RebootCommand returns a command for `replank maintain --exec` that reboots the node.
func (s *Sandbox) RebootCommand(t testing.TB) string {
	t.Helper()
	return "'" + Binary(t, sandboxProgram) + "' fault --dir '" + s.Dir + `' reboot-node "$REPLANK_NODE"`
}

// MustRebootOnce fails the test unless each of the nodes was rebooted once, and no other. With no nodes,
// it means all.
func (s *Sandbox) MustRebootOnce(t testing.TB, v verdict.Verdict, nodes ...string) {
	t.Helper()
	for _, node := range s.Nodes(t) {
		want := 0
		if len(nodes) == 0 || slices.Contains(nodes, node.Name) {
			want = 1
		}
		if got := v.Facts.RebootsOf(node.Name); got != want {
			t.Errorf("node %s was rebooted %d times, want %d", node.Name, got, want)
		}
	}
}
