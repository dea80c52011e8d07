// Package snapshot holds all that the planner knows: an index of trimmed cluster objects, the latest
// reads of the cloud and of storage, the NodeRolls and NodeReplacements, and the results of this
// process's recent actions. It is updated one object at a time, and is not safe for concurrent use.
package snapshot

import (
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/replank/replank/api/v1alpha1"
)

// A Snapshot is the observed state at one moment. Make one with New.
type Snapshot struct {
	// ServerVersion is the API server's version, such as "v1.34.3". It is empty
	// if not known.
	ServerVersion string
	// NoDaemonSets means that the DaemonSets could not be read, as from a dump
	// without them. Their pods are then taken to have a live owner.
	NoDaemonSets bool
	// NoWebhooks means that the admission webhooks could not be read.
	NoWebhooks bool
	// PodsRefused holds, by a roll's UID, why the API server would not admit that roll's privileged pods.
	PodsRefused map[types.UID]error

	nodes           map[string]*Node
	nodesByProvider map[string]*Node

	pods                                    map[types.NamespacedName]*Pod
	podsByNode                              sortedIndex[string, *Pod]
	ready                                   map[Workload]int
	unready, terminating, databaseInstances index[Workload, types.UID, *Pod]
	withAntiAffinity                        map[types.UID]*Pod
	// daemonSets is sorted by name.
	daemonSets []*DaemonSet
	budgets    map[string]*budgetSet

	deployments, scalable map[types.NamespacedName]*Deployment
	autoscalers           index[string, string, Workload]
	sets                  map[Workload]replicaSet
	setsOf                index[Workload, string, replicaSet]
	jobs                  map[Workload]job
	hostPathWriters       map[Workload]*Pod

	services index[string, string, service]
	// nodeServices holds the Services that send traffic to nodes, with their delays.
	nodeServices map[types.NamespacedName]time.Duration
	// evictionHooks holds the webhooks of each configuration that see only evictions.
	evictionHooks map[string][]evictionHook

	// servedVolumes is the subset of volumes that name a file or block server.
	volumes, servedVolumes map[string]*Volume
	volumesByPVC           map[types.NamespacedName]*Volume
	attachments            index[string, string, string]

	rolls map[string]*v1alpha1.NodeRoll
	// sortedRolls caches the result of Rolls.
	sortedRolls []*v1alpha1.NodeRoll
	// replacements and active are keyed by the roll's UID.
	replacements, active sortedIndex[types.UID, *v1alpha1.NodeReplacement]

	pools    map[string]*Pool
	storage  Storage
	attempts map[Key]Attempt

	// These caches are filled on demand, and dropped when they go out of date. generation changes with
	// everything that may change the eviction queue of any node.
	machineTables  map[machineTableKey]*MachineTable
	nodePools      map[types.UID]*Pool
	evictionQueues map[string]evictionQueue
	generation     int
}

// New returns an empty snapshot.
func New() *Snapshot {
	return &Snapshot{
		nodes:             map[string]*Node{},
		nodesByProvider:   map[string]*Node{},
		pods:              map[types.NamespacedName]*Pod{},
		podsByNode:        sortedIndex[string, *Pod]{},
		unready:           index[Workload, types.UID, *Pod]{},
		ready:             map[Workload]int{},
		terminating:       index[Workload, types.UID, *Pod]{},
		databaseInstances: index[Workload, types.UID, *Pod]{},
		withAntiAffinity:  map[types.UID]*Pod{},
		sets:              map[Workload]replicaSet{},
		setsOf:            index[Workload, string, replicaSet]{},
		jobs:              map[Workload]job{},
		hostPathWriters:   map[Workload]*Pod{},
		services:          index[string, string, service]{},
		nodeServices:      map[types.NamespacedName]time.Duration{},
		evictionHooks:     map[string][]evictionHook{},
		servedVolumes:     map[string]*Volume{},
		budgets:           map[string]*budgetSet{},
		deployments:       map[types.NamespacedName]*Deployment{},
		scalable:          map[types.NamespacedName]*Deployment{},
		autoscalers:       index[string, string, Workload]{},
		volumes:           map[string]*Volume{},
		volumesByPVC:      map[types.NamespacedName]*Volume{},
		attachments:       index[string, string, string]{},
		rolls:             map[string]*v1alpha1.NodeRoll{},
		replacements:      sortedIndex[types.UID, *v1alpha1.NodeReplacement]{},
		active:            sortedIndex[types.UID, *v1alpha1.NodeReplacement]{},
		pools:             map[string]*Pool{},
		attempts:          map[Key]Attempt{},
		machineTables:     map[machineTableKey]*MachineTable{},
		nodePools:         map[types.UID]*Pool{},
		evictionQueues:    map[string]evictionQueue{},
	}
}

// ClusterKinds returns an empty object of each built-in kind that Put takes.
func ClusterKinds() []runtime.Object {
	return []runtime.Object{
		&corev1.Node{}, &corev1.Pod{}, &corev1.PersistentVolume{},
		&appsv1.DaemonSet{}, &policyv1.PodDisruptionBudget{}, &storagev1.VolumeAttachment{},
		&appsv1.Deployment{}, &autoscalingv2.HorizontalPodAutoscaler{},
		&appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &batchv1.Job{}, &corev1.Service{}, &admissionv1.ValidatingWebhookConfiguration{},
	}
}

// Put adds or updates an object of one of the ClusterKinds, a NodeRoll or a
// NodeReplacement, and ignores any other. The snapshot shares memory with the
// object, which must not change afterwards.
func (s *Snapshot) Put(obj runtime.Object) {
	switch o := obj.(type) {
	case *corev1.Node:
		s.PutNode(NewNode(o))
	case *corev1.Pod:
		s.PutPod(NewPod(o))
	case *CachedPod:
		s.PutPod(o.pod)
	case *corev1.PersistentVolume:
		s.putVolume(o)
	case *appsv1.DaemonSet:
		s.putDaemonSet(o)
	case *policyv1.PodDisruptionBudget:
		s.PutBudget(newBudget(o))
	case *storagev1.VolumeAttachment:
		s.putAttachment(o)
	case *appsv1.Deployment:
		s.putDeployment(o)
		s.putHostPaths(workloadOf("Deployment", o), &o.Spec.Template)
	case *autoscalingv2.HorizontalPodAutoscaler:
		s.putAutoscaler(o)
	case *appsv1.ReplicaSet:
		s.putReplicaSet(o)
	case *appsv1.StatefulSet:
		s.putStatefulSet(o)
		s.putHostPaths(workloadOf("StatefulSet", o), &o.Spec.Template)
	case *batchv1.Job:
		s.jobs[workloadOf("Job", o)] = newJob(o)
	case *corev1.Service:
		s.putService(o)
	case *admissionv1.ValidatingWebhookConfiguration:
		s.putWebhooks(o)
	case *v1alpha1.NodeRoll:
		s.putRoll(o)
	case *v1alpha1.NodeReplacement:
		s.putReplacement(o)
	}
}

// Delete removes what Put added.
func (s *Snapshot) Delete(obj runtime.Object) {
	switch o := obj.(type) {
	case *corev1.Node:
		s.DeleteNode(o.Name, o.UID)
	case *corev1.Pod, *CachedPod:
		s.DeletePod(nameOf(o.(metav1.Object)))
	case *corev1.PersistentVolume:
		s.deleteVolume(o.Name)
	case *appsv1.DaemonSet:
		s.deleteDaemonSet(nameOf(o))
	case *policyv1.PodDisruptionBudget:
		s.deleteBudget(o.Namespace, o.Name)
	case *storagev1.VolumeAttachment:
		s.attachments.delete(o.Spec.NodeName, o.Name)
	case *appsv1.Deployment:
		delete(s.deployments, nameOf(o))
		delete(s.scalable, nameOf(o))
		delete(s.hostPathWriters, workloadOf("Deployment", o))
	case *autoscalingv2.HorizontalPodAutoscaler:
		s.autoscalers.delete(o.Namespace, o.Name)
	case *appsv1.ReplicaSet:
		s.deleteSet(workloadOf("ReplicaSet", o))
	case *appsv1.StatefulSet:
		s.deleteSet(workloadOf("StatefulSet", o))
		delete(s.hostPathWriters, workloadOf("StatefulSet", o))
	case *batchv1.Job:
		delete(s.jobs, workloadOf("Job", o))
	case *corev1.Service:
		s.deleteService(nameOf(o))
	case *admissionv1.ValidatingWebhookConfiguration:
		delete(s.evictionHooks, o.Name)
	case *v1alpha1.NodeRoll:
		s.deleteRoll(o)
	case *v1alpha1.NodeReplacement:
		s.deleteReplacement(o)
	}
}

// older reports whether resource version a came before b. Our own writes reach
// the snapshot ahead of the watch, whose earlier events must not undo them.
func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

func nameOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}
