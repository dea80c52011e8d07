package client

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
)

func TestLeaseIsLeftFreeWhileARollWaitsForItsWindowOrTurn(t *testing.T) {
	start := time.Date(2026, 1, 2, 9, 0, 0, 0, time.UTC)
	wait := &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Reason: v1alpha1.ReasonOutsideWindow}, Until: new(metav1.NewMicroTime(start.Add(time.Hour)))}
	roll := &v1alpha1.NodeRoll{Status: v1alpha1.NodeRollStatus{Phase: v1alpha1.RollPending, Wait: wait}}
	view := rollclient.View{Roll: roll, Lease: rollclient.Lease{Identity: "us", Expires: start.Add(24 * time.Hour)}}
	var r leaseYield
	want := func(when string, after time.Duration, resting bool) {
		t.Helper()
		if got := r.update(view.IdleWait(), view.Lease, "us", start.Add(after)); got != resting {
			t.Errorf("%s: resting is %t", when, got)
		}
	}
	want("before the window", 0, true)
	want("as it opens", time.Hour, false)
	roll.Generation++
	want("after a change of the spec", 0, false)

	roll.Status = v1alpha1.NodeRollStatus{ObservedGeneration: 1, Phase: v1alpha1.RollRunning, StartedAt: &metav1.MicroTime{}, Pools: []v1alpha1.PoolStatus{{Wait: wait}}}
	view.Replacements = []*v1alpha1.NodeReplacement{{Status: v1alpha1.NodeReplacementStatus{Phase: v1alpha1.Draining}}}
	want("with a replacement in flight", 0, false)
	view.Replacements[0].Status.Phase = v1alpha1.Done
	want("between two windows", 0, true)

	roll.Status = v1alpha1.NodeRollStatus{ObservedGeneration: 1, Phase: v1alpha1.RollPending, Wait: &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Reason: v1alpha1.ReasonAwaitingTurn}}}
	want("at a look for its turn", 0, false)
	want("after the look", holdFor, true)
	want("during the rest", yieldFor, true)
	want("after the rest", holdFor+yieldFor, false)
}
