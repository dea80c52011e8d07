package planner_test

import (
	"maps"
	"slices"
	"strings"

	"github.com/cockroachdb/datadriven"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/storage"
)

// This file holds the statements that describe storage. Members and volumes
// belong to the last system, and a member's failure domain is its zone.

func (w *world) system(name string) *system {
	return w.systems[slices.IndexFunc(w.systems, func(s *system) bool { return s.name == name })]
}

// describeStorage gives a new system every node, and the pods of the app osd.
func (w *world) describeStorage(name string, args []datadriven.CmdArg) {
	if !slices.ContainsFunc(w.systems, func(s *system) bool { return s.name == name }) {
		s := &system{name: name, inherited: name != "local" && name != "zfs"}
		s.Members, s.Unplaceable = map[string]storage.Member{}, map[string]storage.Unplaceable{}
		s.Pods = []storage.PodSelector{{Namespace: namespace, Labels: map[string]string{"app": "osd"}}}
		for _, node := range all[*corev1.Node](w) {
			s.join(node.Name)
		}
		w.systems = append(w.systems, s)
	}
	s := w.system(name)
	attributes{
		"unreadable": &s.failure, "unseen": &s.unseen, "refuses-stop": &s.StopRefusal, "patience": &s.ReactionTime,
		"copy-rate": &s.CopyRate, "notices-after": &s.NoticeTime, "control-plane": &s.ControlPlane,
		"crowded": func(pods string) {
			s.ColocatedPods = nil
			for _, pod := range words(pods) {
				s.ColocatedPods = append(s.ColocatedPods, types.NamespacedName{Namespace: namespace, Name: pod})
			}
		},
		"movable": func(app string) {
			s.MovablePods = []storage.PodSelector{{Namespace: namespace, Labels: map[string]string{"app": app}}}
		},
		"settling": &s.Settling,
		"voters": func(role string) {
			s.VoterPods = []storage.PodSelector{{Namespace: namespace, Labels: map[string]string{"role": role}}}
		},
		"alarm":     func(codes string) { s.Alarms = alarms(codes, false) },
		"transient": func(codes string) { s.Alarms = alarms(codes, true) },
		"warning": func(message string) {
			s.Findings = append(s.Findings, finding.Finding{Severity: finding.Warning, Reason: "FromStorage", Message: message})
		},
	}.set(w.t, args)
}

func words(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

func alarms(codes string, transient bool) (alarms []storage.Alarm) {
	for _, code := range words(codes) {
		alarms = append(alarms, storage.Alarm{Code: code, Message: "its words", Transient: transient})
	}
	return alarms
}

func (s *system) join(node string) {
	s.Members[node] = storage.Member{Domain: zoneOf(node), Ready: true, Accepts: true, Free: 100, SuccessorMustJoin: s.inherited}
}

func (w *world) describeMember(node string, args []datadriven.CmdArg) {
	s := w.systems[len(w.systems)-1]
	m := s.Members[node]
	attributes{
		"ready": &m.Ready, "free": &m.Free, "pull": &m.Pull, "forbids-surge": &m.ForbidsSurge, "holds-others": &m.BlocksOtherDomains, "objects": &m.DeletionRefusal,
		"evacuating": &m.Evacuating, "carried": &m.NeedsHandover, "released": &m.DisksReleased, "transit": &m.HandoverWait, "mark": &m.MarkedMachine,
		"unplaceable": func(fate string) {
			fates := map[string]storage.Fate{"kept": storage.Kept, "rebuilt": storage.Rebuilt}
			s.Unplaceable[node] = storage.Unplaceable{Message: "no node is free for its monitor", Fate: fates[fate]}
		},
		"rebuilds": &m.NeedsHoldOff, "domain": &m.Domain, "quorum-unknown": &m.QuorumUnknown, "only-removal": &m.RefusesOnlyRemoval,
		"needs-surge": &m.NeedsSurge, "no-disks": &m.NoDisks, "provides": &m.DiskKinds, "needs-stop": &m.NeedsStop,
		"needs-rack": func(rack string) {
			s.Unplaceable[node] = storage.Unplaceable{Message: "no other node is in its OSD's rack", Fate: storage.Kept, Labels: map[string]string{"rack": rack}}
		},
		"preparable": func() {
			s.Unplaceable[node] = storage.Unplaceable{Message: "no other node is in its OSD's rack", Fate: storage.Kept, CanPrepareNode: true}
		},
		"blocks-drain": func(why string) {
			m.DrainBlockers = []finding.Finding{{Severity: finding.Blocker, Reason: "FromStorage", Message: why, Remedy: "Its remedy."}}
		},
		"successor-differs": func(how string) {
			m.SuccessorWarnings = []finding.Finding{{Severity: finding.Warning, Reason: "FromStorage", Message: how}}
		},
		"disk": func(spec string) { // adds one
			var disk storage.Disk
			if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &disk); err != nil {
				w.t.Fatal(err)
			}
			m.Disks = append(m.Disks, disk)
		},
		"refused": func(why string) {
			m.Refusal = &finding.Finding{Severity: finding.Blocker, Reason: "FromStorage", Message: why, Remedy: "Its remedy."}
		},
	}.set(w.t, args)
	s.Members[node] = m
}

// describeVolume makes a new volume want as many copies as it has.
func (w *world) describeVolume(name string, args []datadriven.CmdArg) {
	s := w.systems[len(w.systems)-1]
	at := slices.IndexFunc(s.Volumes, func(v storage.Volume) bool { return v.Name == "volume "+name })
	if at < 0 {
		at, s.Volumes = len(s.Volumes), append(s.Volumes, storage.Volume{Name: "volume " + name, Quorum: 1, Size: 10})
	}
	v := &s.Volumes[at]
	var stranded, moved, rebuilt, kept, unhealthy []string
	var adrift, guarded bool
	attributes{
		"stranded": &stranded, "moved": &moved, "rebuilt": &rebuilt, "kept": &kept, "unhealthy": &unhealthy, "adrift": &adrift,
		"local": &v.Local, "votes": &v.Votes, "unused": &v.Unused, "guarded": &guarded, "used": &v.Used, "class": &v.Class,
		"claimed": func() { v.PVC.Namespace, v.PVC.Name = namespace, name },
		"want":    &v.Want, "size": &v.Size, "quorum": &v.Quorum, "one-per-domain": &v.OnePerDomain, "stuck": &v.Stuck,
	}.set(w.t, args)
	v.Copies = nil
	for fate, nodes := range [][]string{storage.Stranded: stranded, storage.Moved: moved, storage.Rebuilt: rebuilt, storage.Kept: kept} {
		for _, node := range nodes {
			v.Copies = append(v.Copies, storage.Copy{Node: node, Healthy: !slices.Contains(unhealthy, node), Fate: storage.Fate(fate)})
		}
	}
	if guarded {
		v.Copies[0].DrainBlocker = &finding.Finding{Severity: finding.Blocker, Reason: "FromStorage", Message: "its budget stays closed for " + v.Name, Remedy: "Its remedy."}
	}
	if adrift {
		v.Copies = append(v.Copies, storage.Copy{Fate: storage.Kept})
	}
	if v.Want == 0 {
		v.Want = len(v.Copies)
	}
}

func (w *world) tell(a action.StorageCall) {
	members := w.system(a.System).Members
	m := members[a.Node.Name]
	if a.Node.Stopping {
		delete(w.system(a.System).Unplaceable, a.Node.Name)
		return
	}
	if a.Verb == action.HoldOff {
		m.NeedsHoldOff, m.MarkedMachine = false, a.Node.Machine
		members[a.Node.Name] = m
		return
	}
	if a.Node.Drained || a.Node.Successor.Name != "" {
		// A handover takes time, and the scenario says when it is done.
		m.MarkedMachine = a.Node.Machine
		members[a.Node.Name] = m
		return
	}
	if m.Evacuating, m.MarkedMachine = a.Verb == action.Evacuate, ""; m.Evacuating {
		m.MarkedMachine = a.Node.Machine
	}
	members[a.Node.Name] = m
	if a.Verb == action.Forget {
		delete(members, a.Node.Name)
	}
}

// moveCopies moves the copies that must leave their nodes to other nodes of the same zone, and
// describes each move.
func (w *world) moveCopies() (moves []string) {
	for _, s := range w.systems {
		for _, v := range s.Volumes {
			for i, c := range v.Copies {
				drained := w.node(c.Node) == nil || w.node(c.Node).Spec.Unschedulable
				if due := (c.Fate == storage.Moved && s.Members[c.Node].Evacuating) || (c.Fate > storage.Moved && drained); !due || c.Node == "" {
					continue
				}
				if home := w.homeFor(s, v, zoneOf(c.Node)); home != "" {
					v.Copies[i].Node = home
					moves = append(moves, v.Name+": "+c.Node+" to "+home)
				}
			}
		}
	}
	return moves
}

func (w *world) homeFor(s *system, v storage.Volume, zone string) string {
	for _, node := range slices.Backward(slices.Sorted(maps.Keys(s.Members))) {
		usable := w.node(node) != nil && !w.node(node).Spec.Unschedulable && !s.Members[node].Evacuating
		if usable && zoneOf(node) == zone && !slices.ContainsFunc(v.Copies, func(c storage.Copy) bool { return c.Node == node }) {
			return node
		}
	}
	return ""
}
