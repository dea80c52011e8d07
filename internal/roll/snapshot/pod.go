package snapshot

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/replank/replank/api/v1alpha1"
)

const (
	safeToEvict             = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeToEvictLocalVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	enableDaemonSetEviction = "cluster-autoscaler.kubernetes.io/enable-ds-eviction"
)

// A Pod is what the planner needs of a Kubernetes pod. The fields that a drain reads come first, so
// that they share few CPU cache lines.
type Pod struct {
	Pending, Ready, Finished, Mirror bool
	// IsCheck is set on a pod that replank runs itself: that of a check, a probe or a task on a node.
	IsCheck bool
	// WantsEviction is set on a DaemonSet pod that asks to be stopped gracefully.
	WantsEviction bool
	// RunsToCompletion is set on a pod that ends by itself, as a Job's does.
	RunsToCompletion bool
	// Expendable is set on a pod of negative priority, which other pods preempt.
	Expendable bool
	// HasFinalizers is set if finalizers may keep the pod after its containers have stopped.
	HasFinalizers bool
	cachedBudgets cachedBudgets
	// DeleteAt is the end of the grace period of a terminating pod, else zero.
	DeleteAt time.Time
	Created  time.Time
	// Owner is the pod's controller. Workload is the top-level controller, such as a ReplicaSet's
	// Deployment.
	Owner, Workload Workload
	// Data lists the volumes whose contents an eviction would lose. Scratch space
	// is left out, and so is what the pod itself declares disposable.
	Data []LocalVolume
	// Protection is the annotation by which the pod asks not to be disrupted,
	// until ProtectedUntil if that is not zero.
	Protection     string
	ProtectedUntil time.Time

	types.NamespacedName
	UID    types.UID
	Node   string
	Labels map[string]string
	// PVCs names the PersistentVolumeClaims that outlive the pod. ephemeralPVCs are deleted with it.
	PVCs, ephemeralPVCs []string
	Operator            Operator
	server              *fileServer
	// Run identifies the containers that run now. It changes when one of them restarts.
	Run uint64
	// Task is set on the pod of a reboot or a job.
	Task *Task

	// Unschedulable is the scheduler's reason for not placing the pod.
	Unschedulable string

	Requests     []Request
	NodeSelector map[string]string
	Affinity     *corev1.Affinity
	Tolerations  []corev1.Toleration
	// Spread holds the topology spread constraints that the scheduler must obey.
	Spread    []corev1.TopologySpreadConstraint
	HostPorts []corev1.ContainerPort
}

// A Request is an amount of one resource, in thousandths.
type Request struct {
	Name  corev1.ResourceName
	Milli int64
}

// Request returns how much of a resource the pod asks for, in thousandths.
func (p *Pod) Request(name corev1.ResourceName) int64 {
	for _, r := range p.Requests {
		if r.Name == name {
			return r.Milli
		}
	}
	return 0
}

// IsOperator reports whether the pod runs replank's operator.
func (p *Pod) IsOperator() bool {
	return p.Labels["app.kubernetes.io/name"] == "replank" && p.Workload.Kind == "Deployment"
}

// Terminating reports whether the pod's deletion has begun.
func (p *Pod) Terminating() bool { return !p.DeleteAt.IsZero() }

// MayNeedConsent is false only for a pod whose eviction certainly costs nothing.
func (p *Pod) MayNeedConsent() bool {
	return p.Owner.Kind == "" || p.Owner.Kind == "DaemonSet" || p.Protection != "" || len(p.Data) > 0 || p.RunsToCompletion
}

// AntiAffinityTerms returns the terms of the pod's required anti-affinity.
func (p *Pod) AntiAffinityTerms() []corev1.PodAffinityTerm {
	if p.Affinity == nil || p.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return p.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// AffinityTerms returns the terms of the pod's required affinity to other pods.
func (p *Pod) AffinityTerms() []corev1.PodAffinityTerm {
	if p.Affinity == nil || p.Affinity.PodAffinity == nil {
		return nil
	}
	return p.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// NewPod keeps what the planner needs of a pod.
func NewPod(pod *corev1.Pod) *Pod {
	p := &Pod{
		NamespacedName: nameOf(pod),
		UID:            pod.UID,
		Node:           pod.Spec.NodeName,
		Labels:         pod.Labels,
		Created:        pod.CreationTimestamp.Time,
		DeleteAt:       ptr.Deref(pod.DeletionTimestamp, metav1.Time{}).Time,
		Pending:        pod.Status.Phase == corev1.PodPending,
		Finished:       finished(pod),
		IsCheck:        pod.Labels[v1alpha1.CheckLabel] != "" || pod.Labels[v1alpha1.TaskLabel] != "",
		WantsEviction:  pod.Annotations[enableDaemonSetEviction] == "true",
		Expendable:     ptr.Deref(pod.Spec.Priority, 0) < 0,
		HasFinalizers:  len(pod.Finalizers) > 0,
		NodeSelector:   pod.Spec.NodeSelector,
		Affinity:       pod.Spec.Affinity,
		Tolerations:    pod.Spec.Tolerations,
	}
	_, p.Mirror = pod.Annotations[corev1.MirrorPodAnnotationKey]
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		p.Owner = Workload{Namespace: pod.Namespace, Kind: internKind(owner.Kind), Name: owner.Name}
		p.Workload = topLevelWorkload(p.Owner, pod.Labels)
	}
	p.Operator = operatorOf(pod.Labels, p.Owner)
	// The pods of KubeVirt, Ray and Flink are long-running although they are never restarted. Flink's
	// are owned directly by the JobManager's Deployment.
	serves := p.Operator == KubeVirt || p.Owner.Kind == "RayCluster" || p.Owner.Kind == "Deployment"
	restarts := pod.Spec.RestartPolicy != corev1.RestartPolicyNever && pod.Spec.RestartPolicy != corev1.RestartPolicyOnFailure
	p.RunsToCompletion = p.Owner.Kind == "Job" || (!restarts && !serves)
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type == corev1.PodReady:
			p.Ready = c.Status == corev1.ConditionTrue
		case c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse:
			p.Unschedulable = c.Message
		}
	}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		p.Requests = append(p.Requests, Request{Name: name, Milli: quantity.MilliValue()})
	}
	slices.SortFunc(p.Requests, func(a, b Request) int { return cmp.Compare(a.Name, b.Name) })
	p.Run, p.Task = runOf(pod), newTask(pod)
	p.readProtection(pod)
	p.readVolumes(pod)
	p.readPlacement(pod)
	if len(p.Data) > 0 {
		p.server = newFileServer(pod)
	}
	return p
}

// finished reports whether a pod has ended, and nothing need wait for it. A kubelet gives a deleted pod its
// last phase as soon as the containers stop. It then unmounts the volumes, and only then lowers the
// grace period to 0. A pod that was evicted counts until it is gone, since its finalizers may still be at work.
func finished(pod *corev1.Pod) bool {
	if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
		return false
	}
	evicted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
	return pod.DeletionTimestamp == nil || (ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 && !evicted)
}

func (p *Pod) readPlacement(pod *corev1.Pod) {
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			p.Spread = append(p.Spread, constraint)
		}
	}
	addHostPorts := func(c *corev1.Container) {
		for _, port := range c.Ports {
			if port.HostPort > 0 {
				p.HostPorts = append(p.HostPorts, port)
			}
		}
	}
	for i := range pod.Spec.Containers {
		addHostPorts(&pod.Spec.Containers[i])
	}
	for i := range pod.Spec.InitContainers {
		// Of the init containers, only a sidecar keeps its ports while the pod runs.
		if c := &pod.Spec.InitContainers[i]; ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			addHostPorts(c)
		}
	}
}

// internKind returns a shared copy of a common kind, so that comparing it touches no per-pod memory.
func internKind(kind string) string {
	common := []string{"ReplicaSet", "DaemonSet", "StatefulSet", "Job"}
	if at := slices.Index(common, kind); at >= 0 {
		return common[at]
	}
	return kind
}

func (p *Pod) readProtection(pod *corev1.Pod) {
	if pod.Annotations[safeToEvict] == "false" {
		p.Protection = safeToEvict + "=false"
		return
	}
	value, ok := pod.Annotations[doNotDisrupt]
	if !ok || value == "false" {
		return
	}
	// A value that is neither "false" nor a duration protects the pod indefinitely.
	p.Protection = doNotDisrupt + "=" + value
	if d, err := time.ParseDuration(value); err == nil && pod.Status.StartTime != nil {
		p.ProtectedUntil = pod.Status.StartTime.Add(d)
	}
}
