package kubelet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/internal/sandbox/fleet"
)

// power shows in the cluster what has happened to a machine.
func (k *Kubelets) power(ctx context.Context, e fleet.Event) {
	k.powerMu.Lock()
	defer k.powerMu.Unlock()
	k.show(ctx, e.Kind, e.Machine)
}

func (k *Kubelets) show(ctx context.Context, kind fleet.EventKind, m fleet.Machine) {
	k.mu.Lock()
	k.machines[m.NodeName] = m
	k.mu.Unlock()

	nodes := k.Client.CoreV1().Nodes()
	switch kind {
	case fleet.Booted:
		node := newNode(m, k.serveExec(m))
		k.retryWrite(ctx, "register node "+m.NodeName, func() error {
			_, err := nodes.Create(ctx, node, metav1.CreateOptions{})
			if apierrors.IsAlreadyExists(err) && m.ProviderID != "" {
				// As a real kubelet does, it reports on a Node that was created for its machine.
				if made, _ := nodes.Get(ctx, node.Name, metav1.GetOptions{}); made != nil && made.Spec.ProviderID == m.ProviderID {
					made.Status = node.Status
					_, err = nodes.UpdateStatus(ctx, made, metav1.UpdateOptions{})
				}
			}
			return err
		})
	case fleet.Died, fleet.StayedDown, fleet.Revived, fleet.Upgraded:
		if m.State == fleet.Rebooting {
			k.noticeLongReboot(ctx, m)
			break
		}
		k.retryWrite(ctx, "report on node "+m.NodeName, func() error {
			node, err := nodes.Get(ctx, m.NodeName, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if NodeReady(node) == (m.State == fleet.Dead) {
				node.Status.Conditions = conditions(m)
			}
			node.Status.NodeInfo.BootID, node.Status.NodeInfo.KubeletVersion = m.BootID(), kubeletVersion(m)
			_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
			return err
		})
	case fleet.Gone:
		if endpoint := k.endpoints[m.Serial]; endpoint != nil {
			endpoint.Close()
			delete(k.endpoints, m.Serial)
		}
	}
	k.syncPods(ctx, m.NodeName)
}

func newNode(m fleet.Machine, port int32) *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: m.NodeName, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, labelsOf(m))
	size := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(CPUs, resource.DecimalSI),
		corev1.ResourceMemory:           resource.MustParse("64Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
		corev1.ResourcePods:             resource.MustParse("110"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.NodeName, Labels: labels, Annotations: m.Annotations},
		Spec:       corev1.NodeSpec{ProviderID: m.ProviderID, Taints: taintsOf(m)},
		Status: corev1.NodeStatus{
			Capacity: size, Allocatable: size, Conditions: conditions(m),
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: m.Address.String()},
				{Type: corev1.NodeHostName, Address: m.NodeName},
			},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: port}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: kubeletVersion(m), BootID: m.BootID(), OSImage: m.Template.Image, OperatingSystem: "linux", Architecture: "amd64",
				MachineID: fmt.Sprintf("%032x", m.Serial), ContainerRuntimeVersion: "kwok",
			},
		},
	}
	return node
}

func kubeletVersion(m fleet.Machine) string {
	version, _, _ := strings.Cut(m.Template.Version, "_")
	return "v" + version
}

// conditions returns a healthy kubelet's conditions, or those that Kubernetes sets on an unreachable
// node.
func conditions(m fleet.Machine) []corev1.NodeCondition {
	all := []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"},
	}
	now := metav1.Now()
	for i := range all {
		c := &all[i]
		c.LastHeartbeatTime, c.LastTransitionTime = now, now
		if m.State == fleet.Dead {
			c.Status, c.Reason, c.Message = corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status."
		}
	}
	return all
}

// NodeReady reports whether a node has the Ready condition.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
