package snapshot

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
	"github.com/replank/replank/internal/provider"
)

const (
	doNotDisrupt   = "karpenter.sh/do-not-disrupt"
	karpenterTaint = "karpenter.sh/disrupted"
)

// A Node is what the planner needs of a Kubernetes node.
type Node struct {
	Name            string
	UID             types.UID
	ResourceVersion string
	// ProviderID is in canonical form.
	ProviderID string
	IP         string
	Kubelet    string
	OSImage    string
	BootID     string
	Created    time.Time

	Ready bool
	// Unreachable means that the kubelet has stopped reporting. Pods there
	// never finish terminating, and volumes never detach.
	Unreachable bool
	// ReadyChanged is the Ready condition's last transition time, by the cluster's clock.
	ReadyChanged time.Time

	Marks marks.State
	// DoNotDisrupt means that the node's owner asked for it to be left alone. The guard's shield does not count.
	DoNotDisrupt bool
	// BeingRemoved means that an autoscaler is taking the node away.
	BeingRemoved bool

	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable corev1.ResourceList
	Attached    []corev1.AttachedVolume
}

// NewNode keeps what the planner needs of a Node.
func NewNode(node *corev1.Node) *Node {
	n := &Node{
		Name:            node.Name,
		UID:             node.UID,
		ResourceVersion: node.ResourceVersion,
		ProviderID:      provider.CanonicalID(node.Spec.ProviderID),
		Kubelet:         node.Status.NodeInfo.KubeletVersion,
		OSImage:         node.Status.NodeInfo.OSImage,
		BootID:          node.Status.NodeInfo.BootID,
		Created:         node.CreationTimestamp.Time,
		Marks:           marks.Read(node),
		DoNotDisrupt:    node.Annotations[doNotDisrupt] == "true" && !strings.Contains(node.Annotations[v1alpha1.GuardedAnnotation], doNotDisrupt),
		Labels:          node.Labels,
		Taints:          node.Spec.Taints,
		Allocatable:     node.Status.Allocatable,
		Attached:        node.Status.VolumesAttached,
	}
	n.BeingRemoved = (n.Marks.Present &^ n.Marks.Ours).Has(marks.Unproxied) ||
		slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == karpenterTaint })
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			n.Ready = c.Status == corev1.ConditionTrue
			n.Unreachable = c.Status == corev1.ConditionUnknown
			n.ReadyChanged = c.LastTransitionTime.Time
		}
	}
	for _, a := range node.Status.Addresses {
		if a.Type == corev1.NodeInternalIP && n.IP == "" {
			n.IP = a.Address
		}
	}
	return n
}

// Available reports whether the node can take pods. A nil node cannot.
func (n *Node) Available() bool {
	return n != nil && n.Ready && !n.Marks.Present.Has(marks.Cordon) && !n.BeingRemoved
}

// Runs reports whether the node's kubelet or operating system has a version. The version may leave out the
// leading v and trailing parts, and may have - for +, as image tags do.
func (n *Node) Runs(version string) bool {
	plain := func(v string) string {
		return strings.ReplaceAll(strings.TrimPrefix(strings.Trim(v, "()"), "v"), "+", "-")
	}
	return slices.ContainsFunc(append(strings.Fields(n.OSImage), n.Kubelet), func(has string) bool {
		rest, found := strings.CutPrefix(plain(has), plain(version))
		// A release candidate is not the release.
		early := slices.ContainsFunc([]string{"-alpha", "-beta", "-rc"}, func(mark string) bool { return strings.HasPrefix(rest, mark) })
		return found && !early && (rest == "" || rest[0] == '.' || rest[0] == '-')
	})
}

// ForSelectors returns a Kubernetes Node with only the name and labels, which node selectors match on.
func (n *Node) ForSelectors() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
}

// PutNode adds a node, or updates it in place.
func (s *Snapshot) PutNode(n *Node) {
	switch old := s.nodes[n.Name]; {
	case old == nil:
	case older(n.ResourceVersion, old.ResourceVersion):
		return
	case old == s.nodesByProvider[n.ProviderID], n.ProviderID == "" && old.ProviderID == "":
		if len(s.nodePools) > 0 && !maps.Equal(old.Labels, n.Labels) {
			clear(s.nodePools)
		}
		*old = *n
		return
	default:
		s.DeleteNode(old.Name, old.UID)
	}
	clear(s.machineTables)
	clear(s.nodePools)
	s.nodes[n.Name] = n
	if n.ProviderID != "" {
		s.nodesByProvider[n.ProviderID] = n
	}
}

// DeleteNode removes a node, unless a Node with another UID has taken its name.
func (s *Snapshot) DeleteNode(name string, uid types.UID) {
	n := s.nodes[name]
	if n == nil || n.UID != uid {
		return
	}
	clear(s.machineTables)
	clear(s.nodePools)
	delete(s.nodes, name)
	if s.nodesByProvider[n.ProviderID] == n {
		delete(s.nodesByProvider, n.ProviderID)
	}
}

// Node returns the node of that name, or nil.
func (s *Snapshot) Node(name string) *Node { return s.nodes[name] }

func (s *Snapshot) NodeCount() int { return len(s.nodes) }

// Nodes returns all nodes, in no order.
func (s *Snapshot) Nodes() iter.Seq[*Node] { return maps.Values(s.nodes) }

// NodeByProviderID returns the node with that canonical provider id, or nil.
func (s *Snapshot) NodeByProviderID(id string) *Node { return s.nodesByProvider[id] }

// NodeOf returns the node that runs on a machine, or nil. For a cloud's machine, only the provider id
// ties the two together.
func (s *Snapshot) NodeOf(m *provider.Machine) *Node {
	switch {
	case m == nil:
		return nil
	case m.Node != "":
		return s.nodes[m.Node]
	}
	return s.nodesByProvider[m.ProviderID]
}
