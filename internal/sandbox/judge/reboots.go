package judge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// MachineDied records a reboot, and checks those that a roller asked for. The fleet's history already
// records any other power loss.
func (j *Judge) MachineDied(m fleet.Machine) {
	if !m.InReboot() {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	unready := j.whyNotDrained(m)
	reboot := verdict.Reboot{
		Node: m.NodeName, Zone: m.Zone, At: time.Now(), By: string(m.RebootedBy.Kind), Drained: unready == "",
		Roll: m.RebootedBy.Roll,
	}
	if m.RebootedBy.Kind == fleet.ByPod {
		reboot.Roll = cmp.Or(reboot.Roll, j.rollActingOn(m.NodeName))
	}
	for _, other := range j.Fleet.Machines() {
		if other.State == fleet.Rebooting || other.State == fleet.Dead {
			reboot.AlsoDown = append(reboot.AlsoDown, other.NodeName)
		}
	}
	r := j.record
	if m.RebootedBy.Kind != fleet.ByPerson {
		r.drainedReboots.count++
		if !reboot.Drained {
			r.drainedReboots.violate("node %s was rebooted %s", m.NodeName, unready)
		}
		r.rebootedOnce.count++
		if slices.ContainsFunc(r.reboots, func(was verdict.Reboot) bool {
			return was.Node == reboot.Node && was.Roll == reboot.Roll && was.By != string(fleet.ByPerson)
		}) {
			r.rebootedOnce.violate("node %s was rebooted again by roll %q", m.NodeName, reboot.Roll)
		}
	}
	r.reboots = append(r.reboots, reboot)
}

// whyNotDrained completes "node N was rebooted", or is empty for a drained node.
func (j *Judge) whyNotDrained(m fleet.Machine) string {
	running, staying := j.podsOn(m.NodeName)
	if len(running) > 0 {
		return "while it ran " + strings.Join(running, ", ")
	}
	if volumes := j.stillAttached(m.NodeName, staying); len(volumes) > 0 {
		return "with volumes attached: " + strings.Join(volumes, ", ")
	}
	if node, err := j.Client.CoreV1().Nodes().Get(j.ctx, m.NodeName, metav1.GetOptions{}); err == nil && available(node, m) {
		return "while it was open to new pods"
	}
	return ""
}

// rollActingOn returns the roll whose pod was last started on a node.
func (j *Judge) rollActingOn(node string) string {
	var newest *corev1.Pod
	for _, pod := range j.pods {
		if pod.Spec.NodeName == node && kubelet.ActsOnHost(pod) && (newest == nil || newest.CreationTimestamp.Before(&pod.CreationTimestamp)) {
			newest = pod
		}
	}
	if newest == nil {
		return ""
	}
	return kubelet.Variable(newest, "REPLANK_ROLL")
}

// rebootChecks returns nothing if no machine was rebooted.
func (r *record) rebootChecks() []verdict.Check {
	if len(r.reboots) == 0 {
		return nil
	}
	return []verdict.Check{
		r.drainedReboots.check(verdict.ExactMachine, "drained-reboots", "reboots by a roll for nodes that were not drained"),
		r.rebootedOnce.check(verdict.Resumable, "rebooted-once", "reboots by a roll for repeats"),
	}
}

// rebootFacts adds to each reboot when its machine came back.
func (r *record) rebootFacts(events []fleet.Event) []verdict.Reboot {
	reboots := slices.Clone(r.reboots)
	for i, reboot := range reboots {
		if back := slices.IndexFunc(events, func(e fleet.Event) bool {
			return e.Kind == fleet.Revived && e.Machine.NodeName == reboot.Node && e.At.After(reboot.At)
		}); back >= 0 {
			reboots[i].BackAt = events[back].At
		}
	}
	return reboots
}
