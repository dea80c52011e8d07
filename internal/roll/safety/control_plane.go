package safety

import (
	"slices"
	"strings"

	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/wait"
)

// NotControlPlane refuses a machine of the control plane. It may run a member of etcd,
// which nothing here can move or ask about, so no consent lifts this. A machine without
// a Node is judged by the others of its pool.
func (c *Checker) NotControlPlane(m Candidate) *wait.Wait {
	if m.DrainedByOther {
		return nil
	}
	nodes := []*snapshot.Node{m.Node}
	if m.Node == nil && m.Pool != nil {
		for i := range m.Pool.Machines {
			nodes = append(nodes, c.snap.NodeOf(&m.Pool.Machines[i]))
		}
	}
	for _, node := range nodes {
		if sign := c.controlPlaneSign(node); sign != "" {
			return wait.For(reason.ControlPlane, "node %s belongs to the control plane (it has %s), and removing its pool's machines could destroy etcd", node.Name, sign).
				Advise("Replace control-plane machines with the tool that made them, such as kubeadm, kOps or Cluster API's control plane provider.")
		}
	}
	return nil
}

// ControlPlaneJudged refuses to stop a control-plane node in place unless a system reports on the cluster's
// datastore there. That system's members then stop one at a time, and only while all are healthy.
func (c *Checker) ControlPlaneJudged(m Candidate) *wait.Wait {
	if m.DrainedByOther || !c.IsControlPlane(m.Node) || slices.ContainsFunc(c.Systems(m), func(system *snapshot.System) bool { return system.ControlPlane }) {
		return nil
	}
	return wait.For(reason.QuorumUnknown, "node %s belongs to the control plane (it has %s), and nothing reports on etcd there", m.Name, c.controlPlaneSign(m.Node)).
		Advise("Check that replank may list nodes, and the pods of kube-system.")
}

func quorumUnknown(node, why string) *wait.Wait {
	return wait.For(reason.QuorumUnknown, "node %s belongs to the control plane, and etcd's quorum cannot be read: %s", node, why).
		Advise("Add a check to the policy that passes only while etcd has all its members, and name it in the policy's quorumCheck.")
}

// IsControlPlane reports whether a node, which may be nil, belongs to the control plane.
func (c *Checker) IsControlPlane(node *snapshot.Node) bool { return c.controlPlaneSign(node) != "" }

// controlPlaneSign ignores the label node-role.kubernetes.io/master, which every
// worker of IBM's OpenShift has. A true master has another of the signs too.
func (c *Checker) controlPlaneSign(node *snapshot.Node) string {
	if node == nil {
		return ""
	}
	for _, label := range []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/controlplane", "node-role.kubernetes.io/etcd"} {
		if value, has := node.Labels[label]; has && value != "false" {
			return "the label " + label
		}
	}
	pods := c.snap.PodsOn(node.Name)
	// Only etcd's static pod counts. A name that begins with kube-apiserver would not do:
	// OpenShift's hosted control planes run kube-apiserver-proxy on every worker.
	if at := slices.IndexFunc(pods, func(pod *snapshot.Pod) bool { return pod.Mirror && strings.HasPrefix(pod.Name, "etcd-") }); at >= 0 {
		return "the static pod " + pods[at].String()
	}
	return ""
}
