package lifecycle

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/dataloss"
	"github.com/replank/replank/internal/roll/phrase"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/room"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
	"github.com/replank/replank/internal/storage"
)

// An evacuator moves storage's copies off one node, or takes them offline, in step with all other
// nodes. It asks package safety before each drain and each deletion.
type evacuator struct {
	*Replacement
	shared   *Shared
	consents dataloss.Consents
}

func (r *Replacement) evacuator(shared *Shared) evacuator {
	return evacuator{r, shared, dataloss.Consents{Roll: r.env.Roll, Safety: r.env.Safety, Room: shared.Room}}
}

// prepareStop moves off what can be moved, takes the failure domains for the rest, and waits until
// the node's storage daemons may stop. It uses a read that began after the given time.
func (e evacuator) prepareStop(after time.Time) *wait.Wait {
	if w := e.storageAnswers(after); w != nil {
		return w
	}
	e.recordMemberships()
	if e.keepsDisks() {
		return e.prepareStopInPlace()
	}
	var waits []*wait.Wait
	for _, system := range e.systems() {
		e.releaseIfRebuilt(system)
		waits = append(waits, e.moveCopies(system))
	}
	if w := wait.First(waits...); w != nil {
		return w
	}
	return e.lockDomains()
}

// lockDomains takes the failure domains that the node needs, and waits until safety lets it stop.
// It takes them in all systems or in none, and not while the node could not be cordoned. Two nodes
// that each held a part of what both need would wait for each other.
func (e evacuator) lockDomains() *wait.Wait {
	env, m := e.env, e.candidate()
	if w := env.Queue.Await(env.Safety.MayLock(m)); w != nil {
		return w
	}
	systems := env.Safety.ToLock(m)
	for _, system := range systems {
		if v := e.shared.Room.Unbuildable(system, m.Name); v != nil {
			return room.NoRoom(system, v, m.Name)
		}
	}
	if len(systems) > 0 && !state.HoldsDomain(e.status()) {
		if w := wait.First(e.awaitSlot(e.shared), e.mayCordon(e.shared)); w != nil {
			return w
		}
	}
	for _, system := range systems {
		e.takeDomain(e.shared.Locks, system, system.Members[m.Name].Domain)
	}
	waits := []*wait.Wait{env.Queue.Await(env.Safety.MayStop(m))}
	for _, system := range systems {
		waits = append(waits, e.placeDaemon(system))
	}
	return wait.First(waits...)
}

// placeDaemon keeps a copy online while no other node could run its daemon, and has the driver
// prepare a node if it can. There is one exception, for a roll without surge: a copy whose disk
// outlives the machine may wait offline for the successor, if every node of the pool would suit it.
// The replacement then keeps its failure domain until the copy is back.
func (e evacuator) placeDaemon(system *snapshot.System) *wait.Wait {
	u, found := system.Unplaceable[e.NodeName()]
	if !found || (u.Fate == storage.Kept && e.status().Method == v1alpha1.DeleteFirst && e.shared.Room.MissingLabel(e.env.Capacity.Cloud(), u) == "") {
		return nil
	}
	w := room.Unplaceable(system, u).Advise("Add a node that suits it, or give one the labels that it needs.")
	if !u.CanPrepareNode {
		return w
	}
	call := action.StorageCall{System: system.Name, Verb: action.Evacuate, Node: e.storageNode()}
	call.Node.Stopping = true
	return w.WithFailure(e.callStorageAs("prepare", call, "its copies need another node"))
}

// stopDaemons stops the storage daemons that no eviction reaches, so that their system rebuilds
// their copies while the machine is still there. Like the eviction of a storage pod, it needs the
// node's failure domain and a fresh answer from storage.
func (e evacuator) stopDaemons() *wait.Wait {
	systems := e.systems()
	at := slices.IndexFunc(systems, func(system *snapshot.System) bool { return system.Members[e.NodeName()].NeedsStop })
	if at < 0 || e.Dead() || e.keepsDisks() {
		return nil
	}
	if w := e.prepareStop(e.entered()); w != nil {
		return w
	}
	call := action.StorageCall{System: systems[at].Name, Verb: action.Evacuate, Node: e.storageNode()}
	call.Node.Drained = true
	return wait.For(reason.StoppingStorage, "stopping %s on the node", call.System).
		Advise("If this lasts, check that the pod of %s runs on the node, or stop its service there yourself.", call.System).
		WithFailure(e.callStorageAs("stop", call, "the node is drained, and its copies have to be rebuilt elsewhere"))
}

// prepareRemoval waits until every system, asked since all but its voters left the node, can do without the
// machine's disks.
func (e evacuator) prepareRemoval() *wait.Wait {
	if w := e.storageAnswers(e.entered()); w != nil {
		return w
	}
	e.recordMemberships()
	for _, system := range e.systems() {
		e.releaseIfRebuilt(system)
		if w := e.moveCopies(system); w != nil {
			return w
		}
	}
	if w := e.stopDaemons(); w != nil {
		return w
	}
	w := e.env.Queue.Await(e.env.Safety.MayRemove(e.candidate(), e.entered()))
	if w.Is(reason.NotLocked) {
		locking := e.lockDomains()
		return wait.First(locking, w)
	}
	if w != nil {
		return w
	}
	return e.releaseDisks()
}

// moveCopies has one system move its copies off the node, and waits until it has. It does not wait
// for a dead node, because some systems rebuild only after its pods have moved. That node's copies
// are judged before its deletion instead.
func (e evacuator) moveCopies(system *snapshot.System) *wait.Wait {
	node, m := e.NodeName(), e.candidate()
	member := system.Members[node]
	if blockers := room.DrainBlockers(system, m); len(blockers) > 0 {
		return wait.On(blockers[0])
	}
	if member.Refusal != nil && !m.Unjudged(system) {
		return wait.On(*member.Refusal)
	}
	if m.GivesUpAny(system) && !e.hasMoreToSave(system, m) {
		return e.giveUpCopies(system, m)
	}
	if method := e.status().Method; member.NeedsHandover && method != v1alpha1.Surge && method != v1alpha1.DeleteFirst {
		return room.NoSuccessor(system, node)
	}
	if w := e.takeReplicatedClaims(system, m); w != nil {
		return w
	}
	if w := e.queueForRoom(system); w != nil {
		return w
	}
	err := e.evacuate(system)
	if e.Dead() || member.WorkLeft == 0 {
		return nil
	}
	w := wait.For(reason.CopyingData, "%s is moving data off the node", system.Name)
	if held := len(system.VolumesOn(node)); held > 0 {
		w.Message += "; it still holds part of " + phrase.Count(held, "volume")
	}
	if member.DeletionRefusal != "" {
		w.Message += "; " + member.DeletionRefusal
	}
	switch noRoom := slices.DeleteFunc(e.shared.Room.WithoutRoom(system, node), func(v *storage.Volume) bool { return m.GivesUp(system, v) }); {
	case len(noRoom) == 0:
	case noRoom[0].Class != "":
		w.Advise("No other node has room for a copy of %s on %s. Add such a disk to a node that stays.", noRoom[0].Name, noRoom[0].Class)
	default:
		w.Advise("No other node seems able to take a copy of %s. Add capacity, or roll with --max-surge.", noRoom[0].Name)
	}
	return w.WithFailure(err)
}

// evacuate keeps a system moving data off the node, and records its progress.
func (e evacuator) evacuate(system *snapshot.System) error {
	member := system.Members[e.NodeName()]
	if at := e.membership(system.Name); e.status().Storage[at].Left != member.WorkLeft {
		status := e.note()
		status.Storage[at].Left, status.ProgressAt = member.WorkLeft, e.env.Clock.Stamp()
		status.Storage[at].Copying = copyProgress(status.Storage[at].Copying, member, *status.ProgressAt)
	}
	if member.Evacuating || member.Refusal != nil {
		return nil
	}
	call := action.StorageCall{System: system.Name, Verb: action.Evacuate, Node: e.storageNode()}
	if successor := e.status().Successor; successor != nil {
		call.Node.Heir = successor.Node
	}
	return e.callStorageAs(string(call.Verb), call, "the machine's disks go with it")
}

// copyProgress starts anew if the data has grown beyond what it was, since no rate could be told from that.
func copyProgress(last *v1alpha1.CopyProgress, member storage.Member, now metav1.MicroTime) *v1alpha1.CopyProgress {
	switch left := member.BytesLeft; {
	case left <= 0 || member.WorkLeft == 0:
		return nil
	case last == nil || left > last.Bytes:
		return &v1alpha1.CopyProgress{Since: now, Bytes: left, BytesLeft: left}
	default:
		return &v1alpha1.CopyProgress{Since: last.Since, Bytes: last.Bytes, BytesLeft: left}
	}
}

// queueForRoom keeps two nodes that share a volume from being evacuated at once, unless both have
// successors. They might need the same free node, and both would stall.
func (e evacuator) queueForRoom(system *snapshot.System) *wait.Wait {
	node, method, tracker := e.NodeName(), e.status().Method, e.shared.Room
	if w := e.yieldRoom(system); w != nil {
		return w
	}
	if method == v1alpha1.BlueGreen || e.Dead() || system.Members[node].MarkedMachine != "" {
		return nil
	}
	goesFirst := func(other string) bool {
		begun, theirs := system.Members[other].MarkedMachine != "", tracker.Method(other)
		switch {
		case method == v1alpha1.Surge:
			return theirs == v1alpha1.DeleteFirst && begun
		case method == "" && theirs == v1alpha1.Surge && !begun:
			// This node is being removed, and does not wait. The other node's successor may need the surge
			// that it frees.
			return false
		}
		return (method == v1alpha1.DeleteFirst && theirs == v1alpha1.Surge) || (tracker.Evacuating(other) && (begun || other < node))
	}
	for _, v := range system.VolumesOn(node) {
		for _, c := range v.Copies {
			// A copy on a dead node is not waited for, since it is rebuilt whatever we do.
			if c.Node != node && c.Fate == storage.Moved && e.env.Safety.Online(c) && goesFirst(c.Node) {
				return wait.For(reason.OtherDomainOffline, "%s: %s is first being moved off node %s", system.Name, v.Name, c.Node)
			}
		}
	}
	tracker.Evacuate(node)
	return nil
}

// yieldRoom stops evacuating a node without a successor, if a node with one is being evacuated too
// and a volume of both has no room. The two got past queueForRoom while one of them was down, or
// before storage showed that the other had begun.
func (e evacuator) yieldRoom(system *snapshot.System) *wait.Wait {
	node, status := e.NodeName(), e.status()
	withoutSuccessor := status.Method == v1alpha1.DeleteFirst || status.InPlace != nil
	if !withoutSuccessor || status.Phase != v1alpha1.Copying || system.Members[node].MarkedMachine != e.next.Spec.Machine || e.Dead() {
		return nil
	}
	for _, v := range e.shared.Room.WithoutRoom(system, node) {
		for _, c := range v.Copies {
			if e.shared.Room.Method(c.Node) == v1alpha1.Surge && system.Members[c.Node].MarkedMachine != "" && c.Fate == storage.Moved && e.env.Safety.Online(c) {
				return wait.For(reason.RestoringStorage, "giving the node back to %s, until %s has been moved off node %s", system.Name, v.Name, c.Node).
					WithFailure(e.callStorage(system, action.Restore, "another node needs the room first"))
			}
		}
	}
	return nil
}
