package planner_test

import (
	"strings"
	"time"

	"github.com/cockroachdb/datadriven"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file holds the statements that describe pod controllers, Services and webhooks.

func (w *world) describeReplicaSet(name string, args []datadriven.CmdArg) {
	rs := object(w, "replicaset", name, func() *appsv1.ReplicaSet {
		return &appsv1.ReplicaSet{ObjectMeta: w.namespaced(name), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(1))}}
	})
	attributes{"replicas": rs.Spec.Replicas, "node": &rs.Spec.Template.Spec.NodeName, "refused": func(why string) {
		rs.Status.Conditions = nil
		if why != "" {
			rs.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: why}}
		}
	}}.set(w.t, args)
}

func (w *world) describeStatefulSet(name string, args []datadriven.CmdArg) {
	set := object(w, "statefulset", name, func() *appsv1.StatefulSet {
		return &appsv1.StatefulSet{ObjectMeta: w.namespaced(name), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(1))}}
	})
	attributes{"replicas": set.Spec.Replicas, "parallel": func() { set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement }}.set(w.t, args)
}

func (w *world) describeJob(name string, args []datadriven.CmdArg) {
	job := object(w, "job", name, func() *batchv1.Job { return &batchv1.Job{ObjectMeta: w.namespaced(name)} })
	attributes{"spec": &job.Spec, "status": &job.Status, "cron": func(parent string) {
		job.OwnerReferences = []metav1.OwnerReference{{Kind: "CronJob", Name: parent, Controller: new(true)}}
	}, "check-of": func(roll string) {
		job.OwnerReferences = []metav1.OwnerReference{{Kind: "NodeRoll", Name: roll, UID: w.meta(roll).UID}}
	}}.set(w.t, args)
}

// describeService selects the app of the same name.
func (w *world) describeService(name string, args []datadriven.CmdArg) {
	svc := object(w, "service", name, func() *corev1.Service {
		return &corev1.Service{ObjectMeta: w.namespaced(name), Spec: corev1.ServiceSpec{Selector: map[string]string{"app": name}}}
	})
	attributes{"spec": &svc.Spec, "annotations": &svc.Annotations}.set(w.t, args)
}

// describeWebhook creates a webhook that intercepts evictions, unless it is given other
// resources.
func (w *world) describeWebhook(name string, args []datadriven.CmdArg) {
	config := object(w, "webhook", name, func() *admissionv1.ValidatingWebhookConfiguration {
		rule := admissionv1.RuleWithOperations{Rule: admissionv1.Rule{Resources: []string{"pods/eviction"}}}
		return &admissionv1.ValidatingWebhookConfiguration{
			ObjectMeta: w.meta(name), Webhooks: []admissionv1.ValidatingWebhook{{Name: name, Rules: []admissionv1.RuleWithOperations{rule}}},
		}
	})
	attributes{"resources": &config.Webhooks[0].Rules[0].Resources, "namespaces": &config.Webhooks[0].NamespaceSelector}.set(w.t, args)
}

// podAttributes are shorthands for what would be long in a pod's spec.
func podAttributes(pod *corev1.Pod) attributes {
	return attributes{
		// Each is NAME:PATH.
		"empty-dirs": func(list string) {
			pod.Spec.Volumes, pod.Spec.Containers[0].VolumeMounts = nil, nil
			for item := range strings.SplitSeq(list, ", ") {
				name, path, _ := strings.Cut(item, ":")
				pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
				pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
			}
		},
		"host-port": func() { pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 443}} },
		"spread": func(key string) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: map[string]string{"host": corev1.LabelHostname, "zone": corev1.LabelTopologyZone}[key],
				WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app(pod.Name)}},
			}}
		},
		"honours-taints": func() { pod.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) },
		"old":            func() { pod.CreationTimestamp.Time = pod.CreationTimestamp.Add(-time.Hour) },
		"restarted": func() {
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 1, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
		},
		"finalizers": &pod.Finalizers,
	}
}
