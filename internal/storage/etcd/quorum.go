package etcd

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/storage/kubeapi"
)

const (
	// voterCondition is set on the Nodes of k3s and RKE2 by etcd's leader, which asks every member for its
	// status each 15 s. It writes a change at once, and an unchanged condition every five minutes.
	voterCondition corev1.NodeConditionType = "EtcdIsVoter"
	// voterLifetime is the age at which that condition shows that nobody has been checking.
	voterLifetime = 7 * time.Minute
	// voterNotice is how long an unchanged condition proves nothing after a reboot. It allows for a new
	// leader, its wait for the next round of checks, and that round, which may take 15 s too.
	voterNotice = 45 * time.Second
	// probeNotice allows for the three failed probes, a second apart, after which kubeadm's pod is not Ready.
	probeNotice = 5 * time.Second
)

// A member is one member of etcd.
type member struct {
	// node is empty if the member has no Node.
	node string
	pod  *corev1.Pod
	// fault says what is wrong with the member. It is empty for a healthy one.
	fault string
}

// A quorum is the state of the datastore.
type quorum struct {
	members []member
	// unknown, if set, says why the members' health is no more than that of their Nodes.
	unknown    string
	noticeTime time.Duration
}

func (q *quorum) whole() bool { return len(q.faults()) == 0 }

func (q *quorum) faults() (faults []string) {
	for _, m := range q.members {
		if m.fault != "" && !slices.Contains(faults, m.fault) {
			faults = append(faults, m.fault)
		}
	}
	return faults
}

func (c *cluster) quorum() *quorum {
	q := &quorum{}
	names := c.etcdNodes()
	voters := len(c.nodesWith(func(node *corev1.Node) bool { return condition(node, voterCondition) != nil })) > 0
	switch {
	case voters:
		q.noticeTime = voterNotice
	case len(c.pods) > 0:
		q.noticeTime = probeNotice
	case c.podsErr != nil:
	case len(names) == 0:
		q.unknown = "no node has the role etcd, so the datastore is outside the cluster"
	default:
		q.unknown = "no node has etcd's static pod in kube-system, or the condition " + string(voterCondition)
	}
	for _, name := range names {
		m := member{node: name, pod: c.pods[name], fault: c.podFault(name)}
		if !kubeapi.NodeReady(c.nodes[name]) {
			m.fault = notReady(name)
		} else if voters && m.fault == "" {
			m.fault = c.voterFault(c.nodes[name])
		}
		q.members = append(q.members, m)
	}
	for _, name := range slices.Sorted(maps.Keys(c.pods)) {
		if c.nodes[name] == nil {
			q.members = append(q.members, member{fault: fmt.Sprintf("the Node of pod kube-system/%s is gone", c.pods[name].Name)})
		}
	}
	return q
}

// etcdNodes returns the nodes that should run a member. Unless the distribution labels those, they are all of
// the control plane, so that a member whose pod is missing still counts.
func (c *cluster) etcdNodes() []string {
	labelled := len(c.nodesWith(func(node *corev1.Node) bool { return hasRole(node, etcdRole) || isRancher(node) })) > 0
	return c.nodesWith(func(node *corev1.Node) bool { return !labelled || hasRole(node, etcdRole) || c.pods[node.Name] != nil })
}

func notReady(node string) string { return fmt.Sprintf("node %s is not Ready", node) }

func (c *cluster) podFault(node string) string {
	switch pod := c.pods[node]; {
	case c.podsErr != nil:
		return "etcd's pods cannot be read: " + c.podsErr.Error()
	case pod == nil && len(c.pods) > 0:
		return fmt.Sprintf("node %s has no static pod of etcd", node)
	case pod != nil && !kubeapi.PodReady(pod):
		return fmt.Sprintf("pod kube-system/%s is not Ready", pod.Name)
	}
	return ""
}

func (c *cluster) voterFault(node *corev1.Node) string {
	switch voter := condition(node, voterCondition); {
	case voter == nil:
		return fmt.Sprintf("node %s lacks the condition %s", node.Name, voterCondition)
	case voter.Status != corev1.ConditionTrue:
		return strings.TrimSuffix(fmt.Sprintf("node %s has %s=%s: %s", node.Name, voterCondition, voter.Status, voter.Message), ": ")
	case c.lastHeartbeat().Sub(voter.LastHeartbeatTime.Time) > voterLifetime:
		return fmt.Sprintf("the condition %s of node %s has not been renewed since %s", voterCondition, node.Name, voter.LastHeartbeatTime.UTC().Format(time.RFC3339))
	}
	return ""
}

// lastHeartbeat stands in for the present. Unlike our own clock, it agrees with the cluster's, and suits a dump.
func (c *cluster) lastHeartbeat() (last time.Time) {
	for _, node := range c.nodes {
		if ready := condition(node, corev1.NodeReady); ready != nil && ready.LastHeartbeatTime.After(last) {
			last = ready.LastHeartbeatTime.Time
		}
	}
	return last
}
