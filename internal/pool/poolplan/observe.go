package poolplan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/pool/nodelabels"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/window"
)

// maxListed limits the lists in a status, so that it stays small for a large pool.
const maxListed = 20

// observe updates the status with the counts of a cloud pool's machines and nodes.
func (p *plan) observe() {
	s := p.status
	s.Size, s.ReadyNodes, s.Outdated, s.OutdatedMachines, s.FailedNodes = 0, 0, 0, nil, nil
	if p.live == nil {
		return
	}
	s.Size = int32(p.live.Size())
	if s.Accepted != nil && s.Accepted.Goal != nil {
		s.Prepared = withDefaults(*s.Accepted.Goal, p.live)
	}
	nodes := p.nodesByProviderID()
	for _, m := range p.live.Machines {
		if m.State == provider.Deleting {
			continue
		}
		name, why := m.ID, m.Outdated
		if node := nodes[provider.CanonicalID(m.ProviderID)]; node != nil {
			name, why = node.Name, cmp.Or(why, window.DescribeExcessAge(p.spec.Policy, node.CreationTimestamp.Time, p.Now))
			p.observeNode(node, m)
		}
		if why != "" {
			p.replaceable++
		}
		if offer := p.live.Offer; offer != nil {
			why = cmp.Or(why, offer.Summary)
		}
		if why != "" {
			s.Outdated++
			s.OutdatedMachines = append(s.OutdatedMachines, v1alpha1.NodeNote{Name: name, Message: why})
		}
	}
	s.OutdatedMachines, s.FailedNodes = truncateNotes(s.OutdatedMachines), truncateNotes(s.FailedNodes)
}

// observeSelected does the same for a pool that is defined by a node selector.
func (p *plan) observeSelected() {
	s := p.status
	s.Size, s.ReadyNodes, s.FailedNodes = 0, 0, nil
	self := p.withNewStatus()
	pools := append(slices.DeleteFunc(slices.Clone(p.Pools), func(w v1alpha1.WorkerPool) bool { return w.Name == self.Name }), *self)
	for i := range p.Nodes {
		node := &p.Nodes[i]
		switch owner, former := WorkerPoolOf(node, pools); {
		case owner != nil && owner.Name == self.Name:
			if s.Size++; node.Labels[v1alpha1.PoolLabel] == p.poolLabel() {
				p.members = append(p.members, node)
			}
			p.observeNode(node, provider.Machine{})
		case former != nil && former.Name == self.Name:
			p.compareLabels(node, nodelabels.Desired{})
		case selects(self, node):
			s.FailedNodes = append(s.FailedNodes, v1alpha1.NodeNote{Name: node.Name, Message: "it belongs to WorkerPool " + owner.Name})
		}
	}
	s.FailedNodes = truncateNotes(s.FailedNodes)
}

// withNewStatus returns the WorkerPool with the status that this decision has built so far.
func (p *plan) withNewStatus() *v1alpha1.WorkerPool {
	return &v1alpha1.WorkerPool{ObjectMeta: p.Declared.ObjectMeta, Spec: *p.spec, Status: *p.status}
}

func (p *plan) observeNode(node *corev1.Node, m provider.Machine) {
	if isReady(node) {
		p.status.ReadyNodes++
	}
	if p.status.Accepted != nil {
		p.compareLabels(node, DesiredFor(p.withNewStatus(), node, m))
	}
}

// compareLabels counts a node whose labels or taints differ from those wanted, and lists it in the status
// if its last patch failed.
func (p *plan) compareLabels(node *corev1.Node, want nodelabels.Desired) {
	after := nodelabels.Apply(node, want)
	if after == nil {
		return
	}
	if nodelabels.Relabels(node, after) {
		p.relabelled++
	}
	if nodelabels.Evicts(node, after) {
		p.out.Evicting[node] = want
	}
	if why, failed := p.PatchErrors[node.Name]; failed {
		p.status.FailedNodes = append(p.status.FailedNodes, v1alpha1.NodeNote{Name: node.Name, Message: why})
	} else {
		p.unlabelled++
	}
}

func truncateNotes(notes []v1alpha1.NodeNote) []v1alpha1.NodeNote {
	slices.SortFunc(notes, func(a, b v1alpha1.NodeNote) int { return cmp.Compare(a.Name, b.Name) })
	return notes[:min(len(notes), maxListed)]
}

func (p *plan) nodesByProviderID() map[string]*corev1.Node {
	nodes := make(map[string]*corev1.Node, len(p.Nodes))
	for i := range p.Nodes {
		if id := p.Nodes[i].Spec.ProviderID; id != "" {
			nodes[provider.CanonicalID(id)] = &p.Nodes[i]
		}
	}
	return nodes
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
