package cstor

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/storage/rig/rigtest"
)

func TestScalingAndACarelessRollUnderUpstreamCRDs(t *testing.T) {
	b := rigtest.Start(t, Start, "cstor/crd-cstorpoolinstances.cstor.openebs.io.yaml",
		"cstor/crd-cstorvolumes.cstor.openebs.io.yaml", "cstor/crd-cstorvolumereplicas.cstor.openebs.io.yaml")
	m := b.Model.(*model)
	name := m.configs.List()[0].Name
	place := func(pools string, options ...client.PatchOption) error {
		var patch struct {
			Spec configSpec `json:"spec"`
		}
		for _, serial := range strings.Fields(pools) {
			patch.Spec.Policy.Pools = append(patch.Spec.Policy.Pools, poolRef{Name: clusterName + "-" + serial})
		}
		data, err := json.Marshal(patch)
		b.OK(err)
		return m.Cluster.Client.Patch(t.Context(), &configObject{ObjectMeta: named(name, nil)}, client.RawPatch(types.MergePatchType, data), options...)
	}
	replicaOn := func(serial string) *replicaObject { return m.replicas.Get(namespace, name+"-"+clusterName+"-"+serial) }

	for pools, refusal := range map[string]string{"2 3 4": "migration", "3": "only one replica", "1 2 3 3": "duplicate"} {
		b.Await("the refusal of "+pools, func() bool {
			err := place(pools, client.DryRunAll)
			return err != nil && strings.Contains(err.Error(), refusal)
		})
	}

	b.Grow("a")
	b.OK(place("1 2 3 4"))
	b.Await("the rebuild", func() bool { return replicaOn("4") != nil && replicaOn("4").Status.Phase == healthy })
	b.WantTripped("residue")
	b.OK(place("2 3 4"))
	b.Await("the old replica to go, and a budget for each set of pools", func() bool { return replicaOn("1") == nil && len(m.budgets.List()) == 2 })
	b.WantTripped()

	b.Delete("n1")
	b.WantTripped("redundancy", "residue")
	if slices.ContainsFunc(m.replicasOn(clusterName+"-1"), func(r *replicaObject) bool { return r.Status.Phase != healthy }) {
		t.Error("a replica's status changed after its pool was gone")
	}
	b.Delete("n2", "n3")
	b.WantTripped("redundancy", "residue", "lost-volumes", "offline-zones")
}

func TestRebootedReplicaCountsOnlyOnceItIsRebuilt(t *testing.T) {
	b := rigtest.Start(t, Start)
	m := b.Model.(*model)
	poolsUp := func(n int) {
		b.Await("the pools", func() bool {
			m.mu.Lock()
			defer m.mu.Unlock()
			return len(m.poolsUp()) == n
		})
	}
	for _, fault := range m.Faults() {
		if fault.Name == "stall-rebuild" {
			b.OK(fault.Inject(t.Context(), ""))
		}
	}
	b.Reboot("n1")
	poolsUp(2)
	poolsUp(3)
	b.WantTripped("residue")
	b.Reboot("n2")
	b.WantTripped("residue", "offline-zones")
}
