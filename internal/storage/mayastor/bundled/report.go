package bundled

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// reactionTime covers deadAfter, provisioning a volume, pulling the image, and the one-minute initial
// delay of etcd's readiness probe.
const reactionTime = deadAfter + 10*time.Minute

func (c *cluster) report(stopping []string) storage.Report {
	r := storage.Report{Members: map[string]storage.Member{}}
	if len(c.sets) == 0 {
		return r
	}
	r.ReactionTime = reactionTime
	for name, node := range c.nodes {
		// A drained node stays a member after its claims have gone, so that its machine
		// is kept until the new members have caught up.
		if node.Spec.Unschedulable {
			r.Members[name] = newMember(name, node)
		}
	}
	for _, s := range c.sets {
		for _, m := range s.members {
			if m.node != "" {
				r.Members[m.node] = s.addTo(r.Members[m.node], m)
			}
		}
		if s.unreplicated {
			r.Volumes = append(r.Volumes, s.soleCopies()...)
		} else {
			r.Volumes = append(r.Volumes, s.volume(c.hostsFor(s), stopping))
		}
		if !s.unreplicated || s.vital {
			r.Pods = append(r.Pods, storage.PodSelector{Namespace: s.object.Namespace, Labels: s.object.Spec.Selector.MatchLabels})
		}
	}
	c.refuseDeletionWithoutHealthyMembers(r.Members)
	return r
}

// refuseDeletionWithoutHealthyMembers refuses the deletion of every node while a set has no member that
// is known to be healthy. The planner ignores such a volume for a node that holds no copy of it, and a
// node whose claim was deleted shows no copy although its member is still being rebuilt.
func (c *cluster) refuseDeletionWithoutHealthyMembers(members map[string]storage.Member) {
	for _, s := range c.sets {
		if s.unreplicated || len(s.healthy()) > 0 {
			continue
		}
		for name, member := range members {
			member.DeletionRefusal = cmp.Or(member.DeletionRefusal, "no member of "+s.describe()+" is known to be healthy")
			members[name] = member
		}
	}
}

func newMember(name string, node *corev1.Node) storage.Member {
	member := storage.Member{Domain: name, Ready: kubeapi.NodeReady(node), Evacuating: true}
	if node != nil {
		member.Domain = cmp.Or(node.Labels[corev1.LabelTopologyZone], name)
	}
	return member
}

// addTo adds one member's state to the report of the node that has its volume.
func (s *set) addTo(node storage.Member, m *member) storage.Member {
	if node.Domain == "" {
		node = newMember(m.node, m.host)
	}
	if !s.replaceable(m) {
		return node
	}
	node.WorkLeft += m.flushQueue
	if s.unflushed(m) {
		node.WorkLeft = max(node.WorkLeft, 1)
		if !m.healthy {
			node.DeletionRefusal = s.waitReason(m)
		}
	}
	node.MarkedMachine = cmp.Or(node.MarkedMachine, m.mark.Machine)
	node.Evacuating = node.Evacuating && !s.hasNextStep(m)
	if blocker := s.bootstrapBlocker(); blocker != nil {
		node.RemovalBlockers = append(node.RemovalBlockers, *blocker)
	}
	return node
}

func (s *set) describe() string {
	return fmt.Sprintf("%s %s", s.title, client.ObjectKeyFromObject(s.object))
}

func (s *set) volume(hosts, stopping []string) storage.Volume {
	v := storage.Volume{Name: s.describe(), Want: len(s.members), Quorum: len(s.members)/2 + 1, Hosts: hosts}
	for _, m := range s.members {
		c := storage.Copy{Node: m.node, Healthy: m.healthy, Fate: storage.Rebuilt}
		switch {
		case m.node == "":
			continue
		case !s.replaceable(m):
			c.Fate, c.DrainBlocker = storage.Stranded, s.colocationBlocker(m)
		case m.host == nil && m.mark.Machine == "":
			v.Stuck, v.OffersDataLoss = fmt.Sprintf("The volume of pod %s was on node %s, which is gone. %s", m.name, m.node, s.manualSteps(m)), false
		case !m.healthy && (m.mark.Machine != "" || (m.evicted() && !slices.Contains(stopping, m.node))) && v.Stuck == "":
			v.Stuck, v.OffersDataLoss = s.waitReason(m), m.mark.MustReturn && !s.irreversible(m)
		}
		v.Copies = append(v.Copies, c)
	}
	return v
}

// colocationBlocker blocks a Ready node that has several members, because the drain would stop them all.
// This can happen because MinIO's pods have no anti-affinity.
func (s *set) colocationBlocker(m *member) *finding.Finding {
	if !kubeapi.NodeReady(m.host) {
		return nil
	}
	together := s.on(m.node)
	return new(finding.Block(v1alpha1.ReasonQuorumAtRisk,
		fmt.Sprintf("%s has %d of its %d members on node %s, and can rebuild only one at a time", s.describe(), len(together), len(s.members), m.node),
		fmt.Sprintf("While all of them are healthy, cordon the node and move one. %s Then uncordon the node.", s.manualSteps(together[0]))))
}

// manualSteps tells a person how to do what discard does.
func (s *set) manualSteps(m *member) string {
	steps := fmt.Sprintf("`kubectl -n %s delete pvc/%s pod/%s`.", s.object.Namespace, s.claimName(m), m.name)
	if s.removeMember != nil {
		return fmt.Sprintf("Remove %s with `etcdctl member remove` in another of the pods, and run %s", m.name, steps)
	}
	return "Run " + steps
}

func (s *set) soleCopies() []storage.Volume {
	var volumes []storage.Volume
	for _, m := range s.members {
		if m.node == "" {
			continue
		}
		claim := client.ObjectKeyFromObject(m.claim)
		v := storage.Volume{
			Name: "volume " + claim.String(), PVC: claim, Want: 1, Quorum: 1, Local: !s.vital,
			Copies: []storage.Copy{{Node: m.node, Healthy: true, Fate: storage.Stranded}},
		}
		if s.soleCopyRemedy != nil {
			v.Remedy = s.soleCopyRemedy(s, m)
		}
		volumes = append(volumes, v)
	}
	return volumes
}

// hostsFor returns the nodes that the set's pods select and tolerate.
func (c *cluster) hostsFor(s *set) []string {
	pod := &corev1.Pod{Spec: s.object.Spec.Template.Spec}
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	hard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	hosts := []string{}
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		selected, err := affinity.Match(c.nodes[name])
		_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), c.nodes[name].Spec.Taints, pod.Spec.Tolerations, hard, true)
		if err == nil && selected && !repelled {
			hosts = append(hosts, name)
		}
	}
	return hosts
}
