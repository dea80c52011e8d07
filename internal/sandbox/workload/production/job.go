package production

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/sandbox/kubelet"
)

// jobRemainder is long enough that a drain which does not wait evicts the Job's pod.
const jobRemainder = 10 * time.Second

// monthEnd ends the Job reports/month-end jobRemainder after its node is cordoned.
// So the Job is running whenever a roll comes to it, and can be waited for.
type monthEnd struct {
	*cluster
	cordonedAt time.Time
}

func isMonthEnd(pod *corev1.Pod) bool {
	return pod.Namespace == "reports" && pod.Labels[batchv1.JobNameLabel] == "month-end"
}

// pod returns the Job's pod while it runs, and otherwise nil.
func (m *monthEnd) pod() *corev1.Pod {
	for _, pod := range m.pods.List() {
		if isMonthEnd(pod) && ready(pod) && pod.Annotations[kubelet.JobAnnotation] == kubelet.JobRunning {
			return pod
		}
	}
	return nil
}

func (m *monthEnd) sync(ctx context.Context) error {
	pod := m.pod()
	if pod == nil {
		return nil
	}
	if node := m.nodes.Get("", pod.Spec.NodeName); node == nil || !node.Spec.Unschedulable {
		m.cordonedAt = time.Time{}
		return nil
	}
	if m.cordonedAt.IsZero() {
		m.cordonedAt = time.Now()
	}
	if !m.due(m.cordonedAt.Add(jobRemainder)) {
		return nil
	}
	done := pod.DeepCopy()
	done.Annotations[kubelet.JobAnnotation] = kubelet.JobDone
	return m.pods.Patch(ctx, pod, done)
}
