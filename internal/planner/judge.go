package planner

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/snapshot"
	"github.com/replank/replank/internal/storage"
)

// A judge decides what storage can bear, for all systems alike. It sets each
// system's report against our own record of what is in flight, across all
// rolls, since a system is slow to notice a node that has stopped.
type judge struct {
	s *snapshot.Snapshot
	// doomed holds the nodes whose deletion may have been sent.
	doomed map[string]bool
	// offline holds, for each system, the nodes that may have copies offline
	// by our doing, with their failure domains.
	offline map[string]map[string]string
	// vacating holds the nodes whose copies are being moved off.
	vacating map[string]bool
	// emptying holds the nodes that are out of service ahead of their successors.
	emptying map[string]bool
	// methods holds the method of each node in flight that is not yet deleted.
	methods map[string]v1alpha1.Method
	// turns holds, by namespace, the replacement that may take replicated claims.
	turns map[string]*v1alpha1.NodeReplacement
	// scaled holds, by UID, the replacement that has a Deployment scaled up.
	scaled map[types.UID]*v1alpha1.NodeReplacement
	// degraded remembers the result of firstDegraded.
	degraded map[scan]*storage.Volume
}

type scan struct {
	system    string
	countKept bool
}

func newJudge(s *snapshot.Snapshot) *judge {
	j := &judge{
		s: s, doomed: map[string]bool{}, offline: map[string]map[string]string{}, vacating: map[string]bool{},
		methods: map[string]v1alpha1.Method{}, turns: map[string]*v1alpha1.NodeReplacement{}, degraded: map[scan]*storage.Volume{},
		scaled: map[types.UID]*v1alpha1.NodeReplacement{}, emptying: map[string]bool{},
	}
	for _, roll := range s.Rolls() {
		if roll.Status.Phase.Finished() {
			continue
		}
		migration := roll.Status.Migration
		poolDoomed := migration != nil && (migration.Deletion != nil || migration.Removal != nil)
		for _, rep := range s.AtWork(roll) {
			if !rep.Status.Phase.Finished() {
				j.count(rep, poolDoomed)
			}
		}
	}
	return j
}

func (j *judge) count(rep *v1alpha1.NodeReplacement, poolDoomed bool) {
	node := lastNodeName(rep)
	if undoable(rep.Status.Phase) && rep.Status.Method != "" {
		j.methods[node] = rep.Status.Method
	}
	if phase := rep.Status.Phase; rep.Status.Method == v1alpha1.DeleteFirst && phase != v1alpha1.Copying {
		j.emptying[node] = true
	}
	switch phase := rep.Status.Phase; {
	case phase == v1alpha1.Deleting || phase == v1alpha1.Cleaning || (phase == v1alpha1.Drained && poolDoomed):
		j.doom(node)
	case undoable(phase) && phase != v1alpha1.Pending && phase != v1alpha1.Provisioning:
		j.vacating[node] = true
	}
	for _, membership := range rep.Status.Storage {
		if membership.Offline != nil {
			j.claim(membership.Name, node, membership.Offline.Domain)
		}
	}
	for _, claim := range rep.Status.Claims {
		j.turns[claim.Namespace] = rep
	}
	for _, scaled := range rep.Status.Scaled {
		j.scaled[scaled.UID] = rep
	}
}

func (j *judge) doom(node string) {
	if node != "" {
		j.doomed[node] = true
	}
}

func (j *judge) claim(system, node, domain string) {
	if j.offline[system] == nil {
		j.offline[system] = map[string]string{}
	}
	j.offline[system][node] = domain
}

func (j *judge) stopping() []string {
	var nodes []string
	for _, claims := range j.offline {
		nodes = slices.AppendSeq(nodes, maps.Keys(claims))
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// online reports whether a copy can be relied on.
func (j *judge) online(c storage.Copy) bool {
	if !c.Healthy || c.Node == "" {
		return c.Healthy
	}
	node := j.s.Node(c.Node)
	return node != nil && node.Ready && !j.doomed[c.Node]
}

// copies counts a volume's copies as they would be without a node: those that
// are online, and those that are not but whose disks outlive their machines.
func (j *judge) copies(v *storage.Volume, without string) (online, kept int) {
	for _, c := range v.Copies {
		switch {
		case j.online(c) && (without == "" || c.Node != without):
			online++
		case c.Fate == storage.Kept:
			kept++
		}
	}
	return online, kept
}

// firstDegraded finds a volume that is short of copies. One with no copy online
// is passed over, unless it is on its way back: no step of ours can make it worse,
// but on our own node, and that is judged apart.
func (j *judge) firstDegraded(system *snapshot.System, countKept bool) *storage.Volume {
	key := scan{system.Name, countKept}
	if v, done := j.degraded[key]; done {
		return v
	}
	j.degraded[key] = nil
	for i := range system.Volumes {
		v := &system.Volumes[i]
		online, kept := j.copies(v, "")
		if !countKept {
			kept = 0
		}
		if online+kept < v.Want && (online > 0 || j.returning(v)) {
			j.degraded[key] = v
			break
		}
	}
	return j.degraded[key]
}

// returning reports whether a disk of the volume is between nodes, or on one that is
// Ready. Carried disks, which have no quorum, are waited for by their own journal.
func (j *judge) returning(v *storage.Volume) bool {
	return v.Quorum > 0 && slices.ContainsFunc(v.Copies, func(c storage.Copy) bool {
		node := j.s.Node(c.Node)
		return c.Fate == storage.Kept && (c.Node == "" || (node != nil && node.Ready))
	})
}

func (j *judge) short(system *snapshot.System, v *storage.Volume, without string) *wait {
	online, _ := j.copies(v, without)
	w := waitf(reasonDegraded, "%s: %s has %d of %d copies", system.Name, v.Name, online, v.Want)
	if without != "" {
		w.Message += " without this node"
	}
	w.Remedy = v.Stuck
	if w.Remedy == "" {
		w.Remedy = "Let " + system.Name + " rebuild it. If it does not, check that it has room and a node to rebuild on."
	}
	return w
}

// whole waits until every volume of the system has all its copies online.
func (j *judge) whole(system *snapshot.System) *wait {
	if v := j.firstDegraded(system, false); v != nil {
		return j.short(system, v, "")
	}
	return nil
}

// mayDelete is the guarantee No lost copy. Of the copies that nothing can move,
// only those may go that the user spares.
func (j *judge) mayDelete(system *snapshot.System, node string, spared func(*storage.Volume) bool) *wait {
	for _, v := range system.VolumesOn(node) {
		if stranded(v, node) {
			if spared(v) {
				continue
			}
			return soleCopy(v, node)
		}
		if online, kept := j.copies(v, node); online+kept < v.Want || online < v.Quorum {
			return j.short(system, v, node)
		}
	}
	if v := j.firstDegraded(system, true); v != nil {
		return j.short(system, v, "")
	}
	return nil
}

// unregistered is mayDelete for a machine whose Node went before we learnt its
// name. Any copy on a node that Kubernetes does not know may be on its disks.
func (j *judge) unregistered(machine string) *wait {
	for _, system := range j.s.Storage().Systems {
		for i := range system.Volumes {
			v := &system.Volumes[i]
			at := slices.IndexFunc(v.Copies, func(c storage.Copy) bool { return c.Node != "" && c.Fate != storage.Kept && j.s.Node(c.Node) == nil })
			if online, kept := j.copies(v, ""); at >= 0 && online+kept < v.Want {
				return j.short(system, v, "").
					remedyf("A copy is on %s, which has no Node and may be this machine. Let it be rebuilt, or pass --accept-data-loss %s.", v.Copies[at].Node, machine)
			}
		}
	}
	return nil
}

func stranded(v *storage.Volume, node string) bool {
	return slices.ContainsFunc(v.Copies, func(c storage.Copy) bool { return c.Node == node && c.Fate == storage.Stranded })
}

func soleCopy(v *storage.Volume, node string) *wait {
	w := waitf("SoleCopy", "%s is on the disks of node %s, and nothing can move it", v.Name, node)
	if v.Remedy != "" {
		return w.remedyf("%s", v.Remedy)
	}
	return w.remedyf("Move or back up the data and delete the volume, or give it up with --accept-data-loss %s.", node)
}

// takesOffline reports whether stopping the node takes a copy offline.
func (j *judge) takesOffline(system *snapshot.System, node string) bool {
	return slices.ContainsFunc(system.VolumesOn(node), func(v *storage.Volume) bool {
		return !stranded(v, node) && slices.ContainsFunc(v.Copies, func(c storage.Copy) bool {
			// One that is unhealthy at present may be on its way back.
			return c.Node == node && (j.online(c) || c.Fate == storage.Kept || c.Fate == storage.Rebuilt)
		})
	})
}

// mayStop is the guarantee One domain. consent lets a volume lose its quorum.
func (j *judge) mayStop(system *snapshot.System, node string, consent bool) *wait {
	domain := system.Members[node].Domain
	claims := j.offline[system.Name]
	for _, other := range slices.Sorted(maps.Keys(claims)) {
		if other != node && claims[other] != domain {
			return waitf(reasonOtherDomain, "%s has copies offline in failure domain %s, on node %s", system.Name, claims[other], other).
				remedyf("If that node's roll is paused or halted, resume or abort it.")
		}
	}
	if len(claims) == 0 {
		if w := j.whole(system); w != nil {
			return w
		}
	}
	// Domains do not tell all: a volume may have two copies in one of them.
	for _, v := range system.VolumesOn(node) {
		if !stranded(v, node) {
			if w := j.bearsStop(system, v, node, consent); w != nil {
				return w
			}
		}
	}
	return nil
}

// bearsStop lets a volume lose the copies of one node, if it has all the others.
func (j *judge) bearsStop(system *snapshot.System, v *storage.Volume, node string, consent bool) *wait {
	here, elsewhere := 0, 0
	for _, c := range v.Copies {
		_, claimed := j.offline[system.Name][c.Node]
		switch {
		case c.Node == node:
			here++
		case claimed:
			return waitf(reasonOtherDomain, "%s: %s also has a copy on node %s, which goes first", system.Name, v.Name, c.Node).
				remedyf("If that node's roll is paused or halted, resume or abort it.")
		case j.online(c):
			elsewhere++
		}
	}
	if here+elsewhere < v.Want {
		return j.short(system, v, "")
	}
	if elsewhere < v.Quorum && !consent {
		return noQuorum(system, v, node, elsewhere)
	}
	return nil
}

func noQuorum(system *snapshot.System, v *storage.Volume, node string, left int) *wait {
	return waitf("QuorumAtRisk", "%s: without node %s, %s has %d of the %d copies that it needs to serve", system.Name, node, v.Name, left, v.Quorum).
		remedyf("Give it more copies, or accept the outage with --accept-data-loss %s.", node)
}
