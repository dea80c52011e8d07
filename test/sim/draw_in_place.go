package sim

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/storage"
)

// mostRolls bounds the rolls and holds of one run.
const mostRolls = 4

// drawsInPlace reports whether a seed draws holds and in-place rolls. Two in five do.
func drawsInPlace(seed uint64) bool { return seed%5 == 1 || seed%5 == 3 }

// drawInPlaceShapes adds to the cluster what matters only to a stop in place. alone means that
// the run starts with no roll that removes machines.
func (w *world) drawInPlaceShapes(alone bool) {
	if (alone || len(w.pools) > 1) && w.chance(0.25) {
		w.drawControlPlane(w.pools[len(w.pools)-1])
	}
	for _, s := range w.systems {
		for _, v := range s.volumes {
			if v.unused = s.daemon != nil && !s.controlPlane && v.fate != storage.Rebuilt && w.chance(0.2); v.unused && v.want == 1 {
				w.seen[drawn(unusedVolume)]++
			}
		}
	}
	if alone && w.chance(0.25) {
		w.apps = append(w.apps, &app{namespace: "default", kind: "ReplicaSet", name: "tied", replicas: 1, mayLose: pick(w, 0, 1), home: pick(w, w.machines...)})
		w.seen[drawn(tiedPod)]++
	}
}

// drawInPlaceRolls creates the first holds and in-place rolls. Unless replacing is nil, it also
// creates that roll, a little before or after them.
func (w *world) drawInPlaceRolls(replacing *v1alpha1.NodeRollSpec) {
	start := pick(w, w.maintain, w.maintain, w.maintain, w.hold, w.hold)
	switch {
	case replacing == nil:
		start()
	case w.chance(0.5):
		w.createRoll(*replacing)
		w.after(pick(w, 0, w.between(0, 29)), start)
	default:
		start()
		w.after(w.between(0, 29), func() { w.createRoll(*replacing) })
	}
	if w.chance(0.3) {
		w.after(w.between(0, 29), pick(w, w.maintain, w.hold, w.hold))
	}
}

func (w *world) registered() []*machine {
	return filter(w.machines, func(m *machine) bool { return m.node != nil && m.live() })
}

// hold creates the NodeRoll of a NodeHold. Its holder waits until it says that the node is safe.
func (w *world) hold() {
	m := cmp.Or(pick(w, w.registered()...), w.machines[0])
	if len(w.rolls) >= mostRolls {
		return
	}
	spec := w.inPlaceSpec(&v1alpha1.InPlace{Nodes: []string{m.name}, Hold: &v1alpha1.Hold{Remove: w.chance(0.4)}})
	// A hold has a pool name of its own, so that it queues only for its node.
	spec.Pools, spec.Targets.Nodes = []string{"hold" + strconv.Itoa(len(w.rolls)+1)}, spec.InPlace.Nodes
	if !spec.InPlace.Hold.Remove {
		w.drawOutageConsents(&spec)
	} else if w.chance(0.3) {
		spec.Overrides.AcceptDataLoss = spec.InPlace.Nodes
	}
	w.createInPlace(spec)
}

// maintain creates a roll that reboots nodes, or runs a job or a command for each.
func (w *world) maintain() {
	m := cmp.Or(pick(w, w.registered()...), w.machines[0])
	if len(w.rolls) >= mostRolls {
		return
	}
	spec := w.inPlaceSpec(w.drawAction())
	switch {
	case w.chance(0.2):
		spec.InPlace.Selector = corev1.LabelTopologyZone + "=" + m.zone
	case m.pool.labelled && w.chance(0.4):
		spec.InPlace.Selector, spec.Pools = poolLabel+"="+m.pool.name, []string{m.pool.name}
	}
	spec.Policy.MaxUnavailable = pick(w, nil, number(1), number(2), number(3), new(intstr.FromString("50%")), new(intstr.FromString("100%")))
	label, value, _ := strings.Cut(spec.InPlace.Selector, "=")
	some := filter(w.registered(), func(other *machine) bool { return other == m || (other.nodeLabels()[label] == value && w.chance(0.4)) })
	switch {
	case len(some) == 0:
		spec.Targets.All = true
	case spec.InPlace.Reboot != nil && w.chance(0.4):
		for _, due := range some {
			spec.InPlace.Due = append(spec.InPlace.Due, v1alpha1.DueNode{Node: due.name, BootID: due.node.Status.NodeInfo.BootID})
		}
		w.seen[drawn(dueNodes)]++
	case w.chance(0.4):
		for _, named := range some {
			spec.Targets.Nodes = append(spec.Targets.Nodes, named.name)
		}
	default:
		spec.Targets.All = true
	}
	w.drawOutageConsents(&spec)
	w.createInPlace(spec)
}

func (w *world) drawAction() *v1alpha1.InPlace {
	if w.chance(0.4) {
		return &v1alpha1.InPlace{Reboot: &v1alpha1.Reboot{}}
	}
	action := &v1alpha1.InPlace{ExpectReboot: w.chance(0.5), ExpectVersion: pick(w, "", newVersion)}
	if w.chance(0.5) {
		action.Job = &v1alpha1.NodeJob{Image: "upgrade"}
	} else {
		action.Exec = &v1alpha1.Exec{Digest: strings.Repeat("0", 64)}
	}
	return action
}

func (w *world) inPlaceSpec(inPlace *v1alpha1.InPlace) v1alpha1.NodeRollSpec {
	spec := v1alpha1.NodeRollSpec{Pools: []string{v1alpha1.AllNodes}, InPlace: inPlace, Policy: w.drawPolicy(w.pools[:1])}
	spec.Policy.MaxSurge, spec.Policy.MaxUnavailable = nil, nil
	return spec
}

// drawOutageConsents accepts, for some of the nodes that a volume cannot serve without, that it
// stops. The person accepts the rest once the roll asks.
func (w *world) drawOutageConsents(spec *v1alpha1.NodeRollSpec) {
	for _, m := range w.registered() {
		if w.needed(m) && w.chance(0.7) {
			spec.Overrides.AcceptOutage = append(spec.Overrides.AcceptOutage, m.name)
		}
	}
}

func (w *world) createInPlace(spec v1alpha1.NodeRollSpec) {
	if w.storm.striking != "" {
		w.noteFault(w.storm.striking, w.now)
	}
	w.createRoll(spec)
	r := w.rolls[len(w.rolls)-1]
	r.asked = filter(w.registered(), r.asks)
	r.bootsBefore = map[*machine]int{}
	for _, m := range r.asked {
		r.bootsBefore[m] = m.boots
	}
	kind := execRoll
	switch inPlace := spec.InPlace; {
	case r.object.DrainedByOther():
		return
	case r.removes():
		kind = removalHold
	case inPlace.Hold != nil:
		kind = plainHold
	case inPlace.Reboot != nil:
		kind = rebootRoll
	case inPlace.Job != nil:
		kind = jobRoll
	default:
		w.startRunner(r)
	}
	w.seen[drawn(kind)]++
}
