package planner_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/datadriven"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/action"
)

// This file holds the statements that describe the cloud, and the cloud's rules.
// Node a1 runs on machine m-a1, in zone a.

func machineID(node string) string   { return "m-" + node }
func nodeName(machine string) string { return strings.TrimPrefix(machine, "m-") }
func zoneOf(node string) string      { return node[:1] }

func (w *world) pool(name string) *pool {
	at := slices.IndexFunc(w.pools, func(p *pool) bool { return p.Name == name })
	if at < 0 {
		at, w.pools = len(w.pools), append(w.pools, &pool{Pool: provider.Pool{Name: name, Provider: "cloud"}, kind: "zonal"})
	}
	return w.pools[at]
}

func (w *world) describePool(name string, args []datadriven.CmdArg) {
	p := w.pool(name)
	found := func(into *[]finding.Finding, severity finding.Severity) func(string) {
		return func(message string) {
			*into = append(*into, finding.Finding{Severity: severity, Reason: "FromTheCloud", Message: message, Remedy: "Its remedy."})
		}
	}
	attributes{
		"kind": &p.kind, "provider": &p.Provider, "busy": &p.Busy, "trouble": &p.ProvisioningError, "unreadable": &p.failure, "not-found": &p.notFound,
		"lists-nothing": &p.listsNothing, "node-labels": &p.NodeLabels,
		"blocker": found(&p.Findings, finding.Blocker), "surge-warning": found(&p.SurgeFindings, finding.Warning),
		"rules-out":      func(why string) { p.RejectGoal(why) },
		"needs-new-pool": func(why string) { p.RequireNewPool(why, "replank migrate") },
		"offers": func(image string) {
			p.RecordOffer(provider.ReasonNewerImage, "the cloud offers "+image, provider.Goal{Image: image}, 63)
		},
		"offer-unknown":  func(why string) { p.RecordOfferUnknown(errors.New(why), "--image 1") },
		"refill-stopped": &p.RefillStopped,
		"size":           func(n string) { p.Groups[0].Size, _ = strconv.Atoi(n) },
		"runs":           func(version string) { p.GoalPending, p.PreviousGoal = true, provider.Goal{Version: version} },
		"max-size":       func(n string) { p.Settings = append(p.Settings, provider.Setting{Name: provider.MaxSize, Value: n}) },
		"min-size":       func(n string) { p.Settings = append(p.Settings, provider.Setting{Name: provider.MinSize, Value: n}) },
		"protection": func(value string) {
			p.Settings = append(p.Settings, provider.Setting{Name: provider.ScaleInProtection, Value: value, DuringRoll: "on"})
		},
		"behind":      &p.LoadBalancers,
		"undeletable": func(why string) { p.BlockDeletion(why, "Its remedy.") },
		"fights": func(name string) {
			p.Settings = append(p.Settings, provider.Setting{Name: name, Value: "on", DuringRoll: "off"})
		},
	}.set(w.t, args)
	ibm := p.kind == "ibm"
	p.Lockstep, p.CanReplace = ibm, ibm
}

func (p *pool) group(zone string) *provider.Group {
	if p.kind == "regional" {
		zone = ""
	}
	at := slices.IndexFunc(p.Groups, func(g provider.Group) bool { return g.Zone == zone })
	if at < 0 {
		at, p.Groups = len(p.Groups), append(p.Groups, provider.Group{Zone: zone})
	}
	return &p.Groups[at]
}

func (w *world) machine(id string) (*pool, *provider.Machine) {
	for _, p := range w.pools {
		if at := slices.IndexFunc(p.Machines, func(m provider.Machine) bool { return m.ID == id }); at >= 0 {
			return p, &p.Machines[at]
		}
	}
	return nil, nil
}

// describeNode adds an outdated machine to the last pool if the name is new. If the cloud is
// already creating that machine, describeNode boots it.
func (w *world) describeNode(name string, args []datadriven.CmdArg) {
	_, m := w.machine(machineID(name))
	if m == nil {
		p := w.pools[len(w.pools)-1]
		p.group(zoneOf(name)).Size++
		m = w.provision(p, name)
		m.Outdated = "old image"
	}
	if m.State == provider.Provisioning {
		w.register(m)
	}
	node := w.node(name)
	report := func(status corev1.ConditionStatus) func() {
		return func() {
			node.Status.Conditions[0].Status, node.Status.Conditions[0].LastTransitionTime = status, metav1.NewTime(w.now)
		}
	}
	attributes{
		"outdated": &m.Outdated, "healthy": &m.Healthy, "state": (*string)(&m.State), "says": &m.Message,
		"labels": &node.Labels, "annotations": &node.Annotations, "cordoned": &node.Spec.Unschedulable,
		"uid": (*string)(&node.UID), "boot": &node.Status.NodeInfo.BootID, "kubelet": &node.Status.NodeInfo.KubeletVersion, "provider-id": &node.Spec.ProviderID, "machine-provider-id": &m.ProviderID,
		"ready": report(corev1.ConditionTrue), "unready": report(corev1.ConditionFalse), "unreachable": report(corev1.ConditionUnknown),
		"dead": func() { node.Status.Conditions[0] = unreachableSince(w.now.Add(-time.Hour)) }, "stopped": &m.Stopped,
		"unregistered": func() { delete(w.objects, "node "+name) },
		"taint": func(key string) {
			node.Spec.Taints = slices.DeleteFunc([]corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}, func(corev1.Taint) bool { return key == "" })
		},
		"attached": func(volume string) {
			node.Status.VolumesAttached = nil
			if volume != "" {
				node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: corev1.UniqueVolumeName("kubernetes.io/csi/disks^" + volume)}}
			}
		},
	}.set(w.t, args)
}

func (w *world) provision(p *pool, name string) *provider.Machine {
	w.made[zoneOf(name)]++
	p.Machines = append(p.Machines, provider.Machine{
		ID: machineID(name), ProviderID: "cloud://" + machineID(name), Zone: zoneOf(name), IP: "ip-" + name, State: provider.Provisioning,
	})
	return &p.Machines[len(p.Machines)-1]
}

func (w *world) provisionIn(p *pool, zone string) { w.provision(p, fmt.Sprint(zone, w.made[zone]+1)) }

func (w *world) register(m *provider.Machine) {
	m.State, m.Healthy = provider.Running, true
	name := nodeName(m.ID)
	node := &corev1.Node{ObjectMeta: w.meta(name), Spec: corev1.NodeSpec{ProviderID: m.ProviderID}}
	node.Labels = map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: m.Zone}
	node.Status = corev1.NodeStatus{
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		NodeInfo:    corev1.NodeSystemInfo{BootID: "first"},
		Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.IP}},
		Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")},
	}
	w.objects["node "+name] = node
	for _, s := range w.systems {
		if s.inherited {
			s.join(name)
		}
	}
}

// boot brings the machines that the cloud is making into service, and names them.
func (w *world) boot() (nodes []string) {
	for _, p := range w.pools {
		for i := range p.Machines {
			if m := &p.Machines[i]; m.State == provider.Provisioning {
				w.register(m)
				nodes = append(nodes, nodeName(m.ID))
			}
		}
	}
	return nodes
}

func unreachableSince(at time.Time) corev1.NodeCondition {
	return corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(at)}
}

// destroy takes a machine away, with its pods. Its Node stays, and stops reporting.
func (w *world) destroy(id string) {
	if node, registered := w.objects["node "+nodeName(id)].(*corev1.Node); registered {
		node.Status.Conditions[0] = unreachableSince(w.now)
	}
	p, _ := w.machine(id)
	p.Machines = slices.DeleteFunc(p.Machines, func(m provider.Machine) bool { return m.ID == id })
	for _, pod := range all[*corev1.Pod](w) {
		if pod.Spec.NodeName == nodeName(id) {
			delete(w.objects, "pod "+pod.Name)
		}
	}
}

func (w *world) deleteMachine(a action.DeleteMachine) {
	p, m := w.machine(a.Machine)
	if m == nil {
		w.t.Fatalf("machine %s is deleted twice", a.Machine)
	}
	zone := m.Zone
	w.destroy(a.Machine)
	switch {
	case a.Replace && p.RefillStopped:
	case a.Replace:
		w.provisionIn(p, zone)
	case p.Lockstep:
		p.RefillStopped = true
	default:
		p.group(zone).Size--
	}
}

// resize creates the missing machines. A regional pool puts each in its emptiest zone.
func (w *world) resize(a action.Resize) {
	p := w.pool(a.Pool)
	p.RefillStopped = false
	in := func(zone string) int {
		return len(slices.DeleteFunc(slices.Clone(p.Machines), func(m provider.Machine) bool { return zone != "" && m.Zone != zone }))
	}
	for i := range p.Groups {
		g := &p.Groups[i]
		if !p.Lockstep && g.Zone != a.Zone {
			continue
		}
		if g.Size = a.To; in(g.Zone) > g.Size {
			w.t.Fatalf("resizing to %d lets the cloud choose which machine goes", a.To)
		}
		for in(g.Zone) < g.Size {
			zone := g.Zone
			if zone == "" {
				zone = slices.MinFunc(p.Machines, func(a, b provider.Machine) int { return in(a.Zone) - in(b.Zone) }).Zone
			}
			w.provisionIn(p, zone)
		}
	}
}
