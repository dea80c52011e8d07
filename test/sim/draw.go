package sim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/storage"
)

// stepTimeout is the step timeout of every roll. It is short, because simulating a long wait
// costs many decisions.
const stepTimeout = 4 * time.Minute

// draw generates a healthy cluster that has run for a day. It then schedules the faults,
// creates the roll and starts replank.
func (w *world) draw() {
	w.now = epoch().Add(-24 * time.Hour)
	w.reapsNodes, w.reusesNames = w.chance(0.6), w.chance(0.3)
	zones := []string{"a", "b", "c"}[:pick(w, 1, 2, 3, 3)]
	w.drawPool("blue", zones)
	if w.chance(0.3) {
		w.drawPool("red", zones)
	}
	if w.chance(0.02) {
		w.drawEtcd(pick(w, w.pools...))
	}
	w.drawStorage()
	alone := w.maintains && w.chance(0.55)
	if w.maintains {
		w.drawInPlaceShapes(alone)
	}
	w.drawApps()
	migrates := !alone && w.chance(0.2)
	if migrates {
		w.drawDestination(w.pools[0])
	}
	for len(w.due) > 0 {
		w.step()
	}

	if slices.ContainsFunc(w.systems, func(s *system) bool { return s.local }) && w.chance(0.2) {
		w.drawPrelude(incident{"node deleted", (*world).deleteNode})
	} else if w.chance(0.12) {
		w.drawPrelude(pick(w, preludes()...))
	}
	w.now = epoch()
	w.drawStorm()
	w.logWorld()
	switch {
	case alone:
		w.drawInPlaceRolls(nil)
	case w.maintains:
		w.drawInPlaceRolls(new(w.drawReplacing(migrates)))
	default:
		w.createRoll(w.drawReplacing(migrates))
	}
	if w.drained {
		w.drawDrainers()
	}
	w.elect()
}

// drawReplacing draws a roll that changes machines: a migration, a shrink or a rolling replacement.
func (w *world) drawReplacing(migrates bool) v1alpha1.NodeRollSpec {
	switch {
	case migrates:
		spec := w.drawSpec(w.pools[:1])
		spec.Targets, spec.Policy.MaxSurge, spec.Policy.MaxUnavailable = v1alpha1.Targets{}, nil, nil
		spec.Migration = &v1alpha1.Migration{To: destination, KeepOld: w.chance(0.2)}
		if w.chance(0.08) {
			w.drawOmission(w.pools[0])
		}
		return spec
	case w.chance(0.015):
		return w.drawMismatch(w.pools[0])
	case w.chance(0.12):
		return w.drawShrink(w.pools[0])
	}
	return w.drawSpec(pick(w, w.pools[:1], w.pools))
}

// drawPrelude has a fault strike just before the roll is made, or some minutes before.
func (w *world) drawPrelude(in incident) {
	w.now = epoch().Add(-pick(w, time.Second, 30*time.Second, 6*time.Minute))
	w.strike(in)
	begun := false
	w.at(epoch().Add(-time.Millisecond), func() { begun = true })
	for !begun {
		w.step()
	}
}

// drawEtcd makes a pool's first machines a control plane with stacked etcd.
func (w *world) drawEtcd(p *pool) {
	own := filter(w.machines, func(m *machine) bool { return m.pool == p })
	for _, m := range own[:min(3, len(own))] {
		m.etcd = true
		m.node.Labels = m.nodeLabels()
	}
	w.apps = append(w.apps, &app{namespace: "kube-system", kind: staticPod, name: "etcd"})
	w.seen[drawn(etcdMembers)]++
}

func (w *world) drawPool(name string, zones []string) {
	p := &pool{name: name, zones: zones, image: pick(w, newImage, newImage, oldImage), settings: map[string]string{}}
	p.labelled = w.chance(0.7)
	w.pools = append(w.pools, p)
	perZone := 1 + w.rng.IntN([]int{5, 3, 2}[len(zones)-1])
	style := pick(w, "ibm", "zonal", "regional")
	p.ibm, p.canReplace, p.shortage = style == "ibm", true, byFailing
	if !p.ibm {
		p.canReplace, p.shortage, p.unbalanced = w.chance(0.5), pick(w, silently, byFailing, byRefusing), w.chance(0.3)
	}
	switch style {
	case "regional":
		p.groups = []*group{{size: perZone*len(zones) + w.rng.IntN(2)}}
		w.drawSettings(p)
	default:
		for _, zone := range zones {
			g := &group{zone: zone, size: perZone}
			if !p.ibm && w.chance(0.2) {
				g.size++
			}
			p.groups = append(p.groups, g)
		}
	}
	current := pick(w, 0, 0, 0.4)
	for _, g := range p.groups {
		g.own = g.size
		p.smallest += g.size
		for range g.size {
			m := w.newMachine(p, g, oldImage)
			if w.chance(current) {
				m.image = newImage
			}
			m.state, m.up, m.name = provider.Running, true, "n"+m.id[1:]
			m.node, m.joinedAt, m.readyAt = w.newNode(m, corev1.ConditionTrue), w.now, w.now
		}
	}
	p.largest = p.smallest
	w.changed(p)
}

func (w *world) drawSettings(p *pool) {
	if w.chance(0.5) {
		p.settings[rebalance] = pick(w, "on", "on", "off")
	}
	if w.chance(0.5) {
		p.settings[provider.MaxSize] = strconv.Itoa(p.groups[0].size + w.rng.IntN(3))
	}
	if w.chance(0.5) {
		p.floor = max(1, p.groups[0].size-pick(w, 0, 0, 1))
		p.settings[provider.MinSize] = strconv.Itoa(p.floor)
		w.seen[drawn(poolMinimum)]++
	}
}

func (w *world) drawApps() {
	w.apps = append(w.apps, &app{namespace: "kube-system", kind: "DaemonSet", name: "proxy"})
	for i := range 1 + w.rng.IntN(2) {
		w.apps = append(w.apps, &app{
			namespace: "default", kind: "ReplicaSet", name: fmt.Sprintf("app%d", i),
			replicas: 1 + w.rng.IntN(4), mayLose: pick(w, 0, 1, 1, 2), attaches: w.chance(0.3),
		})
	}
	if w.chance(0.15) {
		w.deploy(w.apps[len(w.apps)-1])
	}
	if w.chance(0.1) {
		w.drawBrokers()
	}
	if w.chance(0.07) {
		w.apps = append(w.apps, &app{namespace: "default", kind: "ReplicaSet", name: "tolerant", replicas: 1, tolerant: true})
		w.seen[drawn(tolerantPods)]++
	}
	for _, a := range filter(w.apps, func(a *app) bool { return a.workload() && a.deployment == nil }) {
		a.replicaSet = &appsv1.ReplicaSet{ObjectMeta: w.newMeta(a.namespace, a.name), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(a.replicas))}}
	}
	// Start the daemons before storage first reconciles, so that it finds no copy offline.
	w.reconcilePods()
	for _, p := range w.pods {
		p.started = true
	}
	w.reconcileSoon()
}

func (w *world) drawStorage() {
	fates := pick(w, nil, []storage.Fate{storage.Moved}, []storage.Fate{storage.Moved}, []storage.Fate{storage.Kept},
		[]storage.Fate{storage.Kept, storage.Rebuilt}, []storage.Fate{storage.Moved, storage.Rebuilt})
	if fates != nil {
		w.drawSystem("disks", fates)
	}
	if w.chance(0.1) {
		w.drawSystem("more", []storage.Fate{pick(w, storage.Moved, storage.Kept)})
	}
	if w.chance(0.08) {
		w.drawLocal()
	}
	if w.chance(0.07) {
		w.drawHandover()
	}
	if w.chance(0.03) {
		w.drawForeign()
	}
}

func (w *world) drawSystem(name string, fates []storage.Fate) {
	s := &system{name: name, pools: pick(w, w.pools, w.pools, w.pools[:1]), byZone: len(w.pools[0].zones) > 1 && w.chance(0.8)}
	s.forbidsSurge = fates[0] == storage.Kept && w.chance(0.1)
	s.daemon = &app{namespace: name, kind: "StorageCluster", name: name, system: s}
	w.systems, w.apps = append(w.systems, s), append(w.apps, s.daemon)
	hosts := filter(w.machines, func(m *machine) bool { return slices.Contains(s.pools, m.pool) })
	for i := range 1 + w.rng.IntN(4) {
		v := &volume{name: name + strconv.Itoa(i), fate: fates[0], want: min(len(hosts), pick(w, 2, 3, 3)), quorum: 1}
		if v.fate == storage.Moved && w.chance(0.1) {
			v.want = 1
		} else if v.want == 3 {
			v.quorum = pick(w, 1, 2)
		}
		w.place(s, v, hosts)
	}
	if len(fates) > 1 && len(hosts) >= 3 {
		w.place(s, &volume{name: "quorum", fate: storage.Rebuilt, want: 3, quorum: 2}, hosts)
	}
	if fates[0] == storage.Kept && s.byZone && w.chance(0.4) {
		s.zoneBudgets = &zoneBudgets{}
		w.seen[drawn(storageBudgets)]++
	}
	if s.tight = len(fates) == 1 && fates[0] == storage.Moved && len(hosts) > 1 && len(hosts) <= 4 && w.chance(0.2); s.tight {
		w.place(s, &volume{name: name + "-everywhere", fate: storage.Moved, want: len(hosts), quorum: 1}, hosts)
		w.place(s, &volume{name: name + "-single", fate: storage.Moved, want: 1, quorum: 1}, hosts)
	}
}

// place spreads a volume over the domains, or else lets two copies share one.
func (w *world) place(s *system, v *volume, hosts []*machine) {
	v.onePerDomain = (!s.byZone || v.want <= len(w.pools[0].zones)) && w.chance(0.6)
	for range v.want {
		host := pick(w, filter(hosts, func(m *machine) bool { return w.fits(s, v, m) })...)
		v.replicas = append(v.replicas, &replica{host: host, zone: host.zone, whole: true, current: true})
	}
	s.volumes = append(s.volumes, v)
}

func (w *world) drawSpec(pools []*pool) v1alpha1.NodeRollSpec {
	spec := v1alpha1.NodeRollSpec{Policy: w.drawPolicy(pools)}
	for _, p := range pools {
		spec.Pools = append(spec.Pools, p.name)
		if p.image == oldImage {
			spec.Goal.Image = newImage
		}
	}
	nodes := filter(w.machines, func(m *machine) bool { return m.node != nil && m.live() && slices.Contains(pools, m.pool) })
	broken := pick(w, filter(w.machines, func(m *machine) bool { return m.damaged() && slices.Contains(pools, m.pool) })...)
	switch {
	case broken != nil && w.chance(0.5):
		spec.Targets.Nodes = []string{broken.id}
	case w.chance(0.2) && len(nodes) > 0:
		spec.Targets.Nodes = slices.Compact([]string{pick(w, nodes...).name, pick(w, nodes...).name})
	case w.chance(0.25):
		spec.Targets.All = true
	}
	w.drawConsent(&spec)
	return spec
}

func (w *world) createRoll(spec v1alpha1.NodeRollSpec) {
	object := &v1alpha1.NodeRoll{ObjectMeta: w.newMeta("", fmt.Sprintf("roll%d", len(w.rolls)+1)), Spec: spec}
	object.Generation = 1
	w.rolls = append(w.rolls, &roll{object: object, skippedAt: map[string]time.Time{}, movedAt: w.now})
	if w.Trace != nil {
		text, _ := json.Marshal(spec)
		w.logf("person   creates %s: %s", object.Name, text)
	}
	for _, entry := range spec.Overrides.AcceptDataLoss {
		w.noteConsent(w.rolls[len(w.rolls)-1], entry)
	}
	w.publish(rollKind, object, false)
}

func number(n int) *intstr.IntOrString { return ptr.To(intstr.FromInt(n)) }

func (w *world) drawPolicy(pools []*pool) v1alpha1.RollPolicy {
	duration := func(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }
	policy := v1alpha1.RollPolicy{
		MaxParallel: pick[int32](w, 0, 0, 0, 1, 2), Canary: ptr.To(pick[int32](w, 0, 0, 1, 2)),
		Soak: duration(pick(w, 0, 30*time.Second)), Settle: duration(pick(w, 0, 5*time.Second)), StepTimeout: duration(stepTimeout),
	}
	if w.chance(0.1) {
		policy.Windows = []v1alpha1.Window{{Start: pick(w, "00:00", "00:01"), End: "00:02"}, {Start: "00:06", End: "23:00"}}
		w.seen[drawn(closingWindow)]++
	}
	if w.chance(0.5) {
		policy.DeadAfter = duration(90 * time.Second)
	}
	if w.brokers != nil {
		policy.Checks = w.brokers.checks
	}
	if w.remote {
		policy.RemoteStorage = []string{foreignDriver}
	}
	step := 1
	if slices.ContainsFunc(pools, func(p *pool) bool { return p.ibm }) {
		step = len(pools[0].zones)
	}
	style := pick(w, "default", "surge", "surge", "mixed", "delete first")
	if slices.ContainsFunc(w.systems, func(s *system) bool { return s.forbidsSurge }) && w.chance(0.9) {
		style = "delete first"
	}
	switch style {
	case "surge":
		policy.MaxSurge = pick(w, number(step), number(2*step), number(step+1), ptr.To(intstr.FromString("100%")))
	case "mixed":
		policy.MaxSurge, policy.MaxUnavailable = number(step), number(pick(w, 1, 2))
	case "delete first":
		policy.MaxSurge, policy.MaxUnavailable = number(0), number(pick(w, 1, 1, 2))
	}
	return policy
}
