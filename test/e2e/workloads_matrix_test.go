//go:build matrix

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/test/harness"
)

const plainContainer = "containers: [{name: main, image: main}]"

// readyPods returns an app's Ready pods in the default namespace.
func (r rig) readyPods(ctx context.Context, app string) []corev1.Pod {
	var pods corev1.PodList
	_ = r.Client.List(ctx, &pods, client.InNamespace("default"), client.MatchingLabels{"app": app}) // none, if it fails
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || !kubelet.PodReady(&pod) })
}

func TestWebhookWhoseOnlyPodWasEvictedHaltsTheRollAtThatNode(t *testing.T) {
	t.Parallel()
	r := newEmptyRig(t, "gke")
	r.deploy(t, "cart", 6, plainContainer)
	first := r.planOf(t, "--all").Pools[0].Targets[0].Node
	r.deploy(t, "gate", 1, plainContainer+`, affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
      {weight: 100, preference: {matchFields: [{key: metadata.name, operator: In, values: [`+first+`]}]}}]}}`)
	r.serveWebhook(t, "pods", "Fail", func(ctx context.Context, _ admission.Request) admission.Response {
		if len(r.readyPods(ctx, "gate")) == 0 {
			return admission.Denied("the gate has no Ready pod")
		}
		return admission.Allowed("")
	}, "run", "probe", "--image=probe")

	r.wantOneNodeTouched(t, r.wantHalt(t, r.roll(t, "--all"), "the gate has no Ready pod"))
}

func TestQuotaThatRefusesReplacementsHaltsTheRollAtTheFirstNode(t *testing.T) {
	t.Parallel()
	r := newEmptyRig(t, "asg")
	r.deploy(t, "cart", 6, plainContainer)
	r.Kubectl(t, "create", "quota", "tight", "--hard=pods=2")
	r.Kubectl(t, "wait", "quota/tight", "--for=jsonpath={.status.used.pods}=6", "--timeout=5m")

	r.wantOneNodeTouched(t, r.wantHalt(t, r.roll(t), "exceeded quota: tight"))

	r.Kubectl(t, "delete", "quota/tight")
	// The ReplicaSet has backed off by now, and any change wakes it.
	r.Kubectl(t, "annotate", "replicasets", "--all", "example.com/retry=now")
	r.start(t, "resume").MustExit(t, 0)
	r.wantRolled(t, 3)
}

func TestLabelThatSuccessorsLackHaltsTheRollBeforeAnyDrain(t *testing.T) {
	t.Parallel()
	r := newEmptyRig(t, "asg")
	r.Kubectl(t, "label", "nodes", "--all", "example.com/licensed=yes")
	r.deploy(t, "licensed", 3, plainContainer+`, nodeSelector: {example.com/licensed: "yes"}`)

	r.wantHalt(t, r.roll(t, "--canary", "1", "--soak", "0"), "default/licensed")
	if f := r.facts(t); f.PodsEvicted > 0 || len(f.Deleted) > 0 {
		t.Errorf("%d pods were evicted, and %v deleted", f.PodsEvicted, nodesOf(f.Deleted))
	}
}

// A drained node counts as a domain until it is deleted, so its successor can take only
// two of its pods. A third waits, as the budget allows, and a fourth cannot be evicted.
func TestHardHostnameSpreadIsRolledWhereAnOrderExistsAndOtherwiseBlocks(t *testing.T) {
	t.Parallel()
	r := newEmptyRig(t, "aks")
	const spread = plainContainer + `, topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname,
      whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}, nodeTaintsPolicy: %s}]`
	r.deploy(t, "dense", 12, fmt.Sprintf(spread, "dense", "Ignore"))
	r.protect(t, "dense", 12, "--max-unavailable=1")
	r.start(t, "plan", "workers", "--all").MustExit(t, 3, "dense", "spread")
	r.Kubectl(t, "delete", "deployment/dense", "pdb/dense", "--cascade=foreground")

	r.deploy(t, "web", 9, fmt.Sprintf(spread, "web", "Ignore"))
	r.protect(t, "web", 9, "--max-unavailable=1")
	r.deploy(t, "honors", 12, fmt.Sprintf(spread, "honors", "Honor"))
	r.protect(t, "honors", 12, "--max-unavailable=1")
	r.Reset(t)
	r.roll(t, "--all").MustExit(t, 0)
	r.wantRolled(t, 3, "--max-surge", "1", "--max-unavailable", "0")
}

func TestPodsWithHostPortsOnEveryNodeMoveToTheSuccessors(t *testing.T) {
	t.Parallel()
	r := newEmptyRig(t, "asg")
	r.deploy(t, "edge", 3, "containers: [{name: main, image: main, ports: [{containerPort: 443, hostPort: 443}]}]")
	r.protect(t, "edge", 3, "--max-unavailable=1")

	r.roll(t, "--canary", "1", "--soak", "0").MustExit(t, 0)
	if f := r.wantRolled(t, 3, "--max-surge", "1", "--max-unavailable", "0").Facts; f.PodsMovedTwice > 0 {
		t.Errorf("%d pods moved twice", f.PodsMovedTwice)
	}
}

const runningJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: %[1]s}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {app: %[1]s}, annotations: {sandbox.replank.dev/job: running}}
    spec: {restartPolicy: Never, containers: [{name: main, image: main}]}
`

func TestJobThatAnEvictionWouldFailIsWaitedForUntilADeadlineOrAConsent(t *testing.T) {
	t.Parallel()
	r := newEmptyRig(t, "asg")
	start := func(job string) (node string) {
		r.apply(t, fmt.Sprintf(runningJob, job))
		r.Kubectl(t, "wait", "job/"+job, "--for=jsonpath={.status.ready}=1", "--timeout=5m")
		return r.readyPods(t.Context(), job)[0].Spec.NodeName
	}

	node := start("month-end")
	r.start(t, "plan", "workers").MustExit(t, 0, "month-end")
	r.wantHalt(t, r.roll(t, "--node", node), "month-end")
	if cordoned := r.Kubectl(t, "get", "node", node, "-o", "jsonpath={.spec.unschedulable}"); cordoned != "true" || r.facts(t).PodsEvicted > 0 {
		t.Fatalf("want the Job to run on, on a cordoned node. The node has unschedulable=%q", cordoned)
	}
	r.Kubectl(t, "annotate", "pods", "-l", "app=month-end", "--overwrite", kubelet.JobAnnotation+"="+kubelet.JobDone)
	r.start(t, "resume").MustExit(t, 0)
	r.MustVerify(t)
	r.Kubectl(t, "wait", "job/month-end", "--for=condition=Complete", "--timeout=5m")

	r.roll(t, "--node", start("year-end"), "--allow-workload", "default/Job/year-end").MustExit(t, 0)
	if failed := r.Verify(t).Check("running-jobs").Violations; len(failed) != 1 {
		t.Errorf("the judge says %q, want one failed Job", failed)
	}
	r.MustVerify(t, "--allow-down", "default/Job/year-end")
}

const guardedBrokers = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: guarded}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: guarded}}
  template:
    metadata: {labels: {app: guarded}}
    spec:
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: guarded}}}]}}
      containers: [{name: main, image: main}]
`

// The webhook plays Drain Cleaner's legacy mode and the operator: it lets the shut
// budget refuse the eviction, and restarts the pod while the others are Ready.
func TestShutBudgetWhoseOperatorMovesPodsOnAnEvictionNeedsNoFlag(t *testing.T) {
	t.Parallel()
	r := newEmptyRig(t, "ibm")
	r.apply(t, guardedBrokers)
	r.protect(t, "guarded", 3, "--min-available=3")
	r.Kubectl(t, "rollout", "status", "statefulset/guarded", "--timeout=5m")
	r.serveWebhook(t, "pods/eviction", "Ignore", func(ctx context.Context, request admission.Request) admission.Response {
		pods := r.readyPods(ctx, "guarded")
		at := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Name == request.Name })
		if at < 0 || len(pods) < 3 || *request.DryRun {
			return admission.Allowed("")
		}
		annotation := []byte(`{"metadata":{"annotations":{"strimzi.io/manual-rolling-update":"true"}}}`)
		if r.Client.Patch(ctx, &pods[at], client.RawPatch(types.MergePatchType, annotation)) == nil {
			_ = r.Client.Delete(ctx, &pods[at]) // the next eviction tries again
		}
		return admission.Allowed("")
	}, "drain", r.nodeNames(t)[0], "--ignore-daemonsets", "--timeout=1s")

	r.roll(t).MustExit(t, 0)
	r.wantRolled(t, 3, "--max-surge", "1", "--max-unavailable", "0")
}

func TestPodsPinnedToTheOldNodeGroupBlockAMigration(t *testing.T) {
	t.Parallel()
	r := newEmptyRig(t, "eks")
	r.deploy(t, "etl", 2, plainContainer+", nodeSelector: {eks.amazonaws.com/nodegroup: workers}")

	r.start(t, "plan", "workers", "--migrate-to", "green").MustExit(t, 3, "etl")
	r.migrate(t).MustExit(t, 3, "etl")
	if !r.Verify(t).Idle {
		t.Error("the blocked migration changed something")
	}
}

func TestConsentForAPodCoversTheLaterPodsOfItsWorkload(t *testing.T) {
	t.Parallel()
	r := newEmptyRig(t, "asg")
	r.deploy(t, "cache", 3, "containers: [{name: main, image: main, volumeMounts: [{name: data, mountPath: /data}]}], volumes: [{name: data, emptyDir: {}}]")
	var pods []string
	for _, pod := range r.readyPods(t.Context(), "cache") {
		pods = append(pods, "default/"+pod.Name)
	}
	r.wantRefused(t, "cache", "data")

	// With no surge, the first pod can only move to another old node.
	r.roll(t, "--max-surge", "0", "--max-unavailable", "1", "--allow-pod", strings.Join(pods, ",")).MustExit(t, 0)
	if f := r.wantRolled(t, 3, "--max-surge", "0", "--max-unavailable", "1").Facts; f.PodsMovedTwice == 0 {
		t.Error("no later pod was evicted, so the test showed nothing")
	}
}

const scratchDisk = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: scratch-%d}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: scratch
  persistentVolumeReclaimPolicy: Delete
  local: {path: /mnt/scratch}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%q]}]}]}}
`

func TestEphemeralVolumeOnALocalDiskCountsAsAnEmptyDir(t *testing.T) {
	t.Parallel()
	r := newEmptyRig(t, "ibm")
	nodes := r.nodeNames(t)
	r.apply(t, fmt.Sprintf(scratchDisk, 0, nodes[0]))
	r.deploy(t, "cache", 1, `containers: [{name: main, image: main, volumeMounts: [{name: data, mountPath: /data}]}], volumes: [{name: data, ephemeral:
      {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], storageClassName: scratch, resources: {requests: {storage: 1Gi}}}}}}]`)
	r.apply(t, fmt.Sprintf(scratchDisk, 1, nodes[1]))

	blockers := blockersOf(r.planOf(t, "--node", nodes[0]))
	if len(blockers) != 1 || blockers[0].Workload != "default/Deployment/cache" || strings.Contains(blockers[0].Remedy, "--accept-data-loss") {
		t.Fatalf("want one blocker, which a consent for the workload lifts: %+v", blockers)
	}
	harness.MustRun(t, r.Command(t, "replank", "plan", "workers", "--delete-emptydir-data"))
	r.roll(t, "--node", nodes[0], "--delete-emptydir-data").MustExit(t, 0)
	if deleted := nodesOf(r.MustVerify(t).Facts.Deleted); !slices.Equal(deleted, nodes[:1]) {
		t.Errorf("deleted %v, want %s", deleted, nodes[0])
	}
}
