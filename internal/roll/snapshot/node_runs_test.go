package snapshot_test

import (
	"testing"

	"github.com/replank/replank/internal/roll/snapshot"
)

func TestAVersionMatchesInWholeParts(t *testing.T) {
	for _, c := range []struct {
		kubelet, system, version string
		want                     bool
	}{
		{"v1.34.3+k3s1", "", "v1.34.3+k3s1", true},
		{"v1.34.3+k3s1", "", "v1.34.3-k3s1", true},
		{"v1.34.3+k3s1", "", "1.34", true},
		{"v1.34.3+k3s1", "", "v1.34.3+k3s2", false},
		{"v1.34.30", "", "v1.34.3", false},
		{"v1.34.3-rc.1", "", "v1.34.3", false},
		{"v1.34.3", "Talos (v1.11.2)", "v1.11.2", true},
		{"v1.34.3", "Ubuntu 24.04.2 LTS", "24.04.3", false},
	} {
		node := snapshot.Node{Kubelet: c.kubelet, OSImage: c.system}
		if got := node.Runs(c.version); got != c.want {
			t.Errorf("kubelet %s on %q runs %s: got %t", c.kubelet, c.system, c.version, got)
		}
	}
}
