package terminal

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/inventory"
	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/forecast"
)

func TestInPlacePlans(t *testing.T) {
	plan := forecast.Plan{
		InPlace: &v1alpha1.InPlace{Selector: "disk=ssd", Job: &v1alpha1.NodeJob{Image: "upgrade:v2", Args: []string{"now"}}, ExpectVersion: "v2"},
		Storage: []string{"longhorn"},
		Pools: []forecast.Pool{{Name: v1alpha1.AllNodes, Machines: 3, MaxUnavailable: 1, Targets: []forecast.Target{
			{Node: "a1", Zone: "a", Why: "lacks version v2", Round: 1, Canary: true, Pods: 3, Copies: 6},
			{Node: "b1", Zone: "b", Why: "lacks version v2", Round: 2, Pods: 1},
		}}},
	}
	golden(t, "plan-maintain.txt", Plan(plan, Style{}))
	plan.InPlace, plan.Pools[0].Targets = &v1alpha1.InPlace{Reboot: &v1alpha1.Reboot{}}, nil
	golden(t, "plan-none-due.txt", Plan(plan, Style{}))
}

func TestHaltedCommandNamesTheResumeThatWorks(t *testing.T) {
	v := rolling(2, 0)
	v.Roll.Spec.InPlace, v.Roll.Status.Phase = &v1alpha1.InPlace{Exec: &v1alpha1.Exec{}}, v1alpha1.RollHalted
	v.Replacements[0].Status.Successor, v.Replacements[0].Status.InPlace = nil, &v1alpha1.InPlaceStatus{Version: "v1.34.3"}
	step(v.Replacements[1], v1alpha1.Maintaining, 400)
	v.Replacements[1].Status.Failure = &v1alpha1.Failure{At: stamp(590), Explanation: v1alpha1.Explanation{
		Message: `the command failed: exit code 4: "no space"`, Remedy: "Or run `replank resume workers-1 --skip worker-b1`.",
	}}
	golden(t, "summary-halted-command.txt", Summary(v, at(600), Style{Width: 100}))
}

func TestAnswers(t *testing.T) {
	yes := loader.Answer{Allowed: true, Nodes: []string{"a1", "a2"}, Storage: []string{"ceph"}}
	no := loader.Answer{Nodes: []string{"a1"}, Remove: true, Storage: []string{"longhorn"}, Findings: []finding.Finding{
		finding.Block("VolumeDegraded", "node a1: longhorn: volume shop/db has 2 of 3 copies without this node", "Move its data off first."),
		finding.Warn("BudgetClosed", "PodDisruptionBudget shop/cart is closed at present", ""),
	}}
	golden(t, "answers.txt", Answer(yes, Style{})+"\n"+Answer(no, Style{})+"\n"+HoldPlan(yes, Style{})+"\n"+HoldPlan(no, Style{}))
}

func heldNode(node string, phase v1alpha1.HoldPhase) client.Hold {
	v := rolling(1, 0)
	v.Roll.Name, v.Roll.CreationTimestamp = "hold-"+node, metav1.NewTime(at(0))
	v.Roll.Annotations = map[string]string{v1alpha1.HoldLabel: node, v1alpha1.HoldReasonAnnotation: "new DIMM"}
	v.Roll.Spec.InPlace, v.Roll.Spec.Targets.Nodes = &v1alpha1.InPlace{Hold: &v1alpha1.Hold{}}, []string{node}
	v.Lease, v.Replacements[0].Spec.Node = rollclient.Lease{}, node
	step(v.Replacements[0], v1alpha1.Held, 400)
	v.Replacements[0].Status.Wait = &v1alpha1.Wait{Since: stamp(400), Explanation: v1alpha1.Explanation{
		Reason: v1alpha1.ReasonAwaitingRelease, Message: "the node is drained, and safe to touch",
	}}
	return client.Hold{Roll: &v, Object: &v1alpha1.NodeHold{
		ObjectMeta: metav1.ObjectMeta{Name: node, CreationTimestamp: metav1.NewTime(at(0))},
		Spec:       v1alpha1.NodeHoldSpec{Node: node, Reason: "new DIMM"},
		Status:     v1alpha1.NodeHoldStatus{Phase: phase, Roll: v.Roll.Name},
	}}
}

func TestHolds(t *testing.T) {
	ready, stuck, gone := heldNode("a1", v1alpha1.HoldReady), heldNode("a2", v1alpha1.HoldHalted), heldNode("a3", v1alpha1.HoldReleasing)
	stuck.Roll.Roll.Spec.Abort, stuck.Roll.Roll.Status.Phase = true, v1alpha1.RollHalted
	stuck.Roll.Replacements[0].Status.Failure = &v1alpha1.Failure{Explanation: v1alpha1.Explanation{Message: "the node is not Ready", Remedy: "Look at its console."}}
	gone.Gone, gone.Roll.Roll.Status.Phase = true, v1alpha1.RollSucceeded
	step(gone.Roll.Replacements[0], v1alpha1.Done, 500)

	golden(t, "holds.txt", Holds([]client.Hold{ready, stuck, gone}, Style{}))
	golden(t, "status-held.txt", Status(*ready.Roll, at(600), Style{}))
	golden(t, "list-holds.txt", List(ListingOf([]rollclient.View{*gone.Roll, *ready.Roll}, ready), at(600), Style{}))
	record, err := json.MarshalIndent(HoldsOf([]client.Hold{ready}), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	golden(t, "record-holds.json", string(record)+"\n")
}

func TestInventorySaysOnceWhyNodesCannotStop(t *testing.T) {
	inv := inventory.Inventory{NodesWithoutMachine: []inventory.Node{{Name: "a1", Status: "Ready"}, {Name: "b1", Status: "Ready"}, {Name: "c1", Status: "Ready"}}}
	inv.AddStops(func(node string) *finding.Finding {
		if node == "a1" {
			return nil
		}
		return new(finding.Block("OtherDomainOffline", "ceph has copies offline in failure domain a, on node a1", "Release it."))
	})
	golden(t, "inventory-stops.txt", Inventory(inv, Style{}))
}

func TestOutageIsLoggedOnce(t *testing.T) {
	var out strings.Builder
	log, v := NewLog(&out, self, true), rolling(1, 0)
	for port := range 3 {
		v.Err = fmt.Errorf("read tcp 127.0.0.1:%d: connection reset", port)
		log.Show(v, at(600))
	}
	if strings.Count(out.String(), "trying again") != 1 {
		t.Errorf("got:\n%s", out.String())
	}
}
