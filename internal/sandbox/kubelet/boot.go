package kubelet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/sandbox/fleet"
)

// nodeMonitorGrace is how long Kubernetes lets a kubelet be silent. A shorter reboot shows only as a new
// boot id. Like --boot, it is not divided by the time scale.
const nodeMonitorGrace = 50 * time.Second

// PodRuns reports whether a pod's containers really run on a machine. After a reboot, a pod is Ready
// for a moment although they have not started again.
func PodRuns(pod *corev1.Pod, m fleet.Machine) bool {
	return PodReady(pod) && m.State == fleet.Running && !fromEarlierBoot(pod, m)
}

// bootMark begins the id of each container that starts in the machine's present boot.
func bootMark(m fleet.Machine) string { return fmt.Sprintf("%s%d-", runtimeScheme, m.Boots) }

const runtimeScheme = "kwok://"

// fromEarlierBoot reports whether a pod's status shows containers as running that a reboot has ended.
func fromEarlierBoot(pod *corev1.Pod, m fleet.Machine) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Running != nil && strings.HasPrefix(c.ContainerID, runtimeScheme) && !strings.HasPrefix(c.ContainerID, bootMark(m))
	})
}

// restarts returns the restart count of the containers that a pod starts next.
func restarts(pod *corev1.Pod) int32 {
	if len(pod.Status.ContainerStatuses) == 0 {
		return 0
	}
	c := pod.Status.ContainerStatuses[0]
	if c.State.Terminated != nil {
		return c.RestartCount + 1
	}
	return c.RestartCount
}

// noticeLongReboot shows a node as unreachable, if it is still in the same reboot after the grace period.
func (k *Kubelets) noticeLongReboot(ctx context.Context, m fleet.Machine) {
	time.AfterFunc(nodeMonitorGrace, func() {
		k.powerMu.Lock()
		defer k.powerMu.Unlock()
		k.mu.Lock()
		now := k.machines[m.NodeName]
		k.mu.Unlock()
		if now.Serial == m.Serial && now.Boots == m.Boots && now.State == fleet.Rebooting {
			now.State = fleet.Dead
			k.show(ctx, fleet.StayedDown, now)
		}
	})
}
