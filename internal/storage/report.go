package storage

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/internal/finding"
)

// SettleTime is how long a plan, or a roll that has not started, waits for a transient state to pass. It
// covers the failover of a Ceph manager: 30 s until the monitors give up on the old manager, and 20 s
// until the new one has heard from the OSDs.
const SettleTime = 90 * time.Second

// ErrTransient is wrapped by an error of Read that a healthy system can cause for a moment, for example
// while a daemon restarts.
var ErrTransient = errors.New("this usually passes within a minute")

// A Report is the state of one storage cluster at one moment.
type Report struct {
	// Members holds the nodes that the system knows, by node name. It must include every node that has a
	// replica.
	Members map[string]Member
	Volumes []Volume
	// Pods selects the system's own pods. Their local data needs no consent, they are evicted last, and
	// their PodDisruptionBudgets are left for the system to manage.
	Pods []PodSelector
	// MovablePods selects pods that can run on any node, and that the system needs in order to answer or to
	// serve. Before a stop in place such a pod is evicted if another node can take it. Otherwise it stops
	// with its node, so that the system answers until then.
	MovablePods []PodSelector
	// VoterPods selects those of Pods whose stop makes the system hold an election, during which it cannot
	// record that another daemon has stopped. They are evicted after the rest.
	VoterPods []PodSelector
	// Settling means that the system does not serve yet without a daemon that has stopped. It delays the
	// eviction of VoterPods for a short while, and has no bearing on safety.
	Settling bool
	// Alarms are the system's failing health checks, other than those that Volumes already shows. While
	// there is one, no node goes offline or is deleted, unless the user ignores the alarm.
	Alarms []Alarm
	// StopRefusal, if set, is the system's reason why the nodes that were passed to Read as stopping may
	// not be offline together.
	StopRefusal string
	// Unplaceable holds, by node name, a replica that would go offline with that node and that no other
	// node could run now.
	Unplaceable map[string]Unplaceable
	// ColocatedPods lists the pods that serve a Kept replica on the same node as another replica of that
	// volume. A roll may evict one to spread them out, so the volume must stay available without any one
	// of them.
	ColocatedPods []types.NamespacedName
	// ReactionTime is the longest that a healthy system takes to react to a node that stopped or died. A
	// step that waits for that reaction gets at least this long.
	ReactionTime time.Duration
	// CopyRate is the slowest rate at which a healthy system copies, in bytes per second. Set it only if
	// Member.WorkLeft does not change while one volume is being copied: the timeout is then derived from
	// the volume's size.
	CopyRate int64
	// NoticeTime is how long the system may go on showing the replicas of a node as healthy after the node
	// has rebooted and its daemons are back, without having checked them.
	NoticeTime time.Duration

	// ControlPlane means that the system is the cluster's own datastore. A control-plane node is stopped
	// only if it is a member of such a system.
	ControlPlane bool

	// Findings apply to any roll that removes a member, and are checked before the roll starts.
	Findings []finding.Finding
	// Notices are warnings for every plan, whichever nodes it covers.
	Notices []finding.Finding
	// JoinRemedy, if set, says how a person makes a new node a member.
	JoinRemedy string
	// RemoteNames is set if the system might keep all its data outside the cluster, which only its owner
	// can know. The owner declares that it does by passing any of these names to --remote-storage.
	RemoteNames []string
}

// DeclaredRemote reports whether a roll's policy.remoteStorage names the system, in which case the roll
// ignores the system.
func (r *Report) DeclaredRemote(declared []string) bool {
	return slices.ContainsFunc(r.RemoteNames, func(name string) bool { return slices.Contains(declared, name) })
}

// An Unplaceable is a replica that would have to move to another node, when no node fits it.
type Unplaceable struct {
	// Message names the replica, and says what a node would need to run it.
	Message string
	// Fate is Kept if the replica can wait offline for the node's successor, and Rebuilt if it must be
	// rebuilt elsewhere before the machine is deleted.
	Fate Fate
	// Labels are the labels of the old node that its successor must get from its pool in order to run a
	// Kept replica.
	Labels map[string]string
	// CanPrepareNode means that Evacuate, called with Node.Stopping, can make another node fit.
	CanPrepareNode bool
}

// A PodSelector matches the pods of one namespace that have all the labels.
type PodSelector struct {
	Namespace string
	Labels    map[string]string
}

// An Alarm is a failing health check of the system.
type Alarm struct {
	// Code is the system's name for the check, by which a user can ignore it.
	Code    string
	Message string
	// Transient means that a healthy system raises this alarm briefly now and then. It still blocks taking
	// a node offline or deleting it, like any other alarm.
	Transient bool
}

// A Status is the result of reading every storage system of a cluster once. Its maps are keyed by
// Driver.Name.
type Status struct {
	Reports map[string]Report
	// Failures holds the error of each system that gave no report.
	Failures map[string]string
	// TransientFailure means that at least one of those errors wrapped ErrTransient.
	TransientFailure bool
	// Duration is the time from the first request to the last answer. It is set by the caller that records
	// when the read began.
	Duration time.Duration
}

// InTransientState reports whether a system is in a state that usually passes within SettleTime. It is
// then worth reading again before a roll is refused.
func (s Status) InTransientState() bool {
	for _, report := range s.Reports {
		if slices.ContainsFunc(report.Alarms, func(a Alarm) bool { return a.Transient }) {
			return true
		}
	}
	return s.TransientFailure
}
