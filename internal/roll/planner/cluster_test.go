package planner_test

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/datadriven"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/replank/replank/api/v1alpha1"
)

// This file holds the statements that describe Kubernetes objects.

const namespace = "shop"

func (w *world) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(w.now.Truncate(time.Second))}
}

func (w *world) namespaced(name string) metav1.ObjectMeta {
	meta := w.meta(name)
	meta.Namespace = namespace
	return meta
}

// app is the name of a pod up to its last dash.
func app(pod string) string { return pod[:cmp.Or(max(strings.LastIndex(pod, "-"), 0), len(pod))] }

func (w *world) describePod(name string, args []datadriven.CmdArg) {
	pod := object(w, "pod", name, func() *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: w.namespaced(name)}
		pod.Labels = map[string]string{"app": app(name)}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: app(name), Controller: new(true)}}
		pod.Spec.Containers = []corev1.Container{{Name: "main", VolumeMounts: []corev1.VolumeMount{{Name: "data"}}}}
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(metav1.NewTime(w.now)), Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue}, {Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
		}}
		return pod
	})
	enter := func(phase corev1.PodPhase, ready corev1.ConditionStatus) func() {
		return func() { pod.Status.Phase, pod.Status.Conditions[0].Status = phase, ready }
	}
	all := attributes{
		"on": &pod.Spec.NodeName, "labels": &pod.Labels, "annotations": &pod.Annotations, "spec": &pod.Spec,
		"owner": &pod.OwnerReferences[0].Kind,
		"deployed": func() {
			pod.OwnerReferences[0].Name, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = app(name)+"-7d9f", "7d9f"
		},
		"uid":         (*string)(&pod.UID),
		"static":      func() { pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "true"} },
		"bare":        func() { pod.OwnerReferences[0].Controller = nil },
		"ready":       enter(corev1.PodRunning, corev1.ConditionTrue),
		"unready":     enter(corev1.PodRunning, corev1.ConditionFalse),
		"pending":     enter(corev1.PodPending, corev1.ConditionFalse),
		"finished":    enter(corev1.PodSucceeded, corev1.ConditionFalse),
		"terminating": func() { w.terminate(pod, 30*time.Second) },
		"unmounted":   func() { w.terminate(pod, 0) },
		"evicted": func() {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue})
		},
		"read-only": &pod.Spec.Containers[0].VolumeMounts[0].ReadOnly,
		"unschedulable": func(why string) {
			enter(corev1.PodPending, corev1.ConditionFalse)()
			pod.Status.Conditions[1] = corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: why}
		},
		"cpu": func(amount string) {
			pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
		},
		"claim": func(claim string) {
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
			}}}
		},
	}
	withAll(all, podAttributes(pod)).set(w.t, args)
}

func (w *world) terminate(pod *corev1.Pod, grace time.Duration) {
	pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(w.now.Add(grace))), new(int64(grace.Seconds()))
}

func (w *world) describeBudget(name string, args []datadriven.CmdArg) {
	b := object(w, "budget", name, func() *policyv1.PodDisruptionBudget {
		b := &policyv1.PodDisruptionBudget{ObjectMeta: w.namespaced(name)}
		b.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
		return b
	})
	status, spent := &b.Status, false
	attributes{
		"pods": &status.ExpectedPods, "ready": &status.CurrentHealthy, "needs": &status.DesiredHealthy,
		"spec":         &b.Spec,
		"app":          func(app string) { b.Spec.Selector.MatchLabels["app"] = app },
		"empty":        func() { b.Spec.Selector = &metav1.LabelSelector{} },
		"null":         func() { b.Spec.Selector = nil },
		"always-allow": func() { b.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow) },
		"edited":       func() { b.Generation++ },
		"observed":     func() { status.ObservedGeneration = b.Generation },
		"sync-failed": func(why string) {
			status.Conditions = []metav1.Condition{{Reason: policyv1.SyncFailedReason, Message: why}}
		},
		"just-spent": &spent,
	}.set(w.t, args)
	if recount(b); spent {
		status.DisruptionsAllowed--
	}
}

func recount(b *policyv1.PodDisruptionBudget) {
	b.Status.DisruptionsAllowed = max(0, b.Status.CurrentHealthy-b.Status.DesiredHealthy)
	b.ResourceVersion += "1"
}

func (w *world) describeDaemonSet(name string, args []datadriven.CmdArg) {
	ds := object(w, "daemonset", name, func() *appsv1.DaemonSet { return &appsv1.DaemonSet{ObjectMeta: w.namespaced(name)} })
	attributes{"spec": &ds.Spec.Template.Spec, "unready-on": &ds.Status.DesiredNumberScheduled}.set(w.t, args)
}

// describeDeployment creates a Deployment that opts in to being scaled up.
func (w *world) describeDeployment(name string, args []datadriven.CmdArg) {
	d := object(w, "deployment", name, func() *appsv1.Deployment {
		d := &appsv1.Deployment{ObjectMeta: w.namespaced(name), Spec: appsv1.DeploymentSpec{Replicas: new(int32(1))}}
		d.Annotations = map[string]string{v1alpha1.ScaleUpAnnotation: "true"}
		return d
	})
	attributes{"replicas": d.Spec.Replicas, "autoscaled": func() {
		w.objects["autoscaler "+name] = &autoscalingv2.HorizontalPodAutoscaler{
			ObjectMeta: w.namespaced(name),
			Spec:       autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: name}},
		}
	}}.set(w.t, args)
	nextGeneration(d)
}

func nextGeneration(d *appsv1.Deployment) {
	d.Generation++
	d.ResourceVersion, d.Status.ObservedGeneration = d.ResourceVersion+"1", d.Generation
}

// describePersistentVolume binds the volume to the PersistentVolumeClaim of the same name.
func (w *world) describePersistentVolume(name string, args []datadriven.CmdArg) {
	pv := object(w, "pv", name, func() *corev1.PersistentVolume {
		pv := &corev1.PersistentVolume{ObjectMeta: w.meta(name)}
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: namespace, Name: name}
		pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "disks", VolumeHandle: name}
		return pv
	})
	pin := func(key string) func(string) {
		return func(value string) {
			pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
			}}}}
		}
	}
	attributes{"zone": pin(corev1.LabelTopologyZone), "node": pin(corev1.LabelHostname), "spec": &pv.Spec}.set(w.t, args)
}

func (w *world) describeAttachment(volume string, args []datadriven.CmdArg) {
	a := object(w, "attachment", volume, func() *storagev1.VolumeAttachment { return &storagev1.VolumeAttachment{ObjectMeta: w.meta(volume)} })
	a.Spec.Source.PersistentVolumeName = &volume
	attributes{"on": &a.Spec.NodeName}.set(w.t, args)
}

// describeRoll names a roll after its pool, unless it is given pools.
func (w *world) describeRoll(name string, args []datadriven.CmdArg) {
	w.roll = object(w, "roll", name, func() *v1alpha1.NodeRoll {
		roll := &v1alpha1.NodeRoll{ObjectMeta: w.meta(name), Spec: v1alpha1.NodeRollSpec{Pools: []string{name}}}
		roll.Annotations = map[string]string{"replank.dev/command": "roll"}
		return roll
	})
	w.roll.Generation++
	spec := &w.roll.Spec
	withAll(inPlaceAttributes(spec), attributes{
		"pools": &spec.Pools, "all": &spec.Targets.All, "nodes": &spec.Targets.Nodes, "version": &spec.Goal.Version,
		"labels": &w.roll.Labels, "annotations": &w.roll.Annotations, "spec": spec, "status": &w.roll.Status,
		"policy": &spec.Policy, "overrides": &spec.Overrides, "paused": &spec.Paused, "abort": &spec.Abort, "skip": &spec.Skip,
		"migrate":  func(to string) { spec.Migration = &v1alpha1.Migration{To: to} },
		"keep-old": func() { spec.Migration.KeepOld = true },
		"shrink": func(size string) {
			n, _ := strconv.Atoi(size)
			spec.Shrink = &v1alpha1.Shrink{Size: int32(n)}
		},
		"delete-pool": func() { spec.Shrink = &v1alpha1.Shrink{DeletePool: true} },
		"resume":      func() { spec.Resumes++ },
		"hasty": func() {
			spec.Policy.Canary, spec.Policy.Settle = new(int32(0)), &metav1.Duration{}
		},
	}).set(w.t, args)
}

// describeReplacement edits the stored NodeReplacement of a node.
func (w *world) describeReplacement(node string, args []datadriven.CmdArg) {
	for _, rep := range all[*v1alpha1.NodeReplacement](w) {
		if rep.Spec.Node == node {
			attributes{"status": &rep.Status}.set(w.t, args)
			return
		}
	}
	w.t.Fatalf("node %s has no NodeReplacement", node)
}

// remove takes the kind first, and then the names.
func (w *world) remove(kind string, args []datadriven.CmdArg) {
	for name := range strings.SplitSeq(args[0].Key, ",") {
		key := kind + " " + name
		switch {
		case kind == "machine":
			w.destroy(machineID(name))
		case w.objects[key] == nil:
			w.t.Fatalf("there is no %s", key)
		}
		delete(w.objects, key)
	}
}
