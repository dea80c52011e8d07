package main

import (
	"context"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/test/harness"
)

// fragile is a Job that one eviction fails, and a pod on each node that fits on no new one.
const fragile = `
apiVersion: batch/v1
kind: Job
metadata: {name: import}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {app: import}, annotations: {sandbox.replank.dev/job: running}}
    spec: {restartPolicy: Never, containers: [{name: main, image: main}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: licensed}
spec:
  replicas: 3
  selector: {matchLabels: {app: licensed}}
  template:
    metadata: {labels: {app: licensed}}
    spec:
      nodeSelector: {licensed: "yes"}
      containers: [{name: main, image: main, ports: [{containerPort: 27000, hostPort: 27000}]}]
`

// awaitReady waits until a namespace has so many Ready pods with a label, and returns them.
func awaitReady(t *testing.T, s *harness.Sandbox, count int, namespace, label, value string) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	harness.Eventually(t, "the pods with "+label+"="+value, func(ctx context.Context) (bool, error) {
		err := s.Client.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{label: value})
		pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || !kubelet.PodReady(&pod) })
		return len(pods.Items) == count, err
	})
	return pods.Items
}

func TestProductionWorkloadsBehaveAsTheirOriginalsAndACarelessRollTripsWorkloadsReturn(t *testing.T) {
	s := harness.Up(t, "--workloads=production", "--nodes=3", "--zones=1", "--apps=0", "--boot=2s", "--pod-start=0")
	step := func(name string, run func(*testing.T)) {
		if !t.Run(name, run) {
			t.FailNow() // the next step needs the state that this one leaves
		}
	}
	evict := func(pod corev1.Pod) error {
		return s.Client.SubResource("eviction").Create(t.Context(), &pod, &policyv1.Eviction{})
	}
	cordoned := slices.DeleteFunc(s.Nodes(t), func(node corev1.Node) bool { return !node.Spec.Unschedulable })
	if len(cordoned) != 1 {
		t.Fatalf("%d nodes are cordoned, want one", len(cordoned))
	}
	s.Kubectl(t, "uncordon", cordoned[0].Name)

	step("a broker's eviction is denied, and its operator moves it", func(t *testing.T) {
		broker := awaitReady(t, s, 3, "kafka", "strimzi.io/kind", "Kafka")[0]
		if err := evict(broker); !apierrors.IsInternalError(err) || !strings.Contains(err.Error(), "will be rolled by the Strimzi") {
			t.Fatalf("the eviction gave %v, want Drain Cleaner's denial with code 500", err)
		}
		harness.Eventually(t, "the broker to be replaced", func(context.Context) (bool, error) {
			return awaitReady(t, s, 3, "kafka", "strimzi.io/kind", "Kafka")[0].UID != broker.UID, nil
		})
	})

	step("the primary can be evicted only after a cordon's switchover", func(t *testing.T) {
		primary := awaitReady(t, s, 1, "orders", "cnpg.io/instanceRole", "primary")[0]
		if err := evict(primary); !apierrors.IsTooManyRequests(err) {
			t.Fatalf("the eviction gave %v, want its budget's refusal", err)
		}
		s.Kubectl(t, "cordon", primary.Spec.NodeName)
		// Replicas must leave the node first.
		harness.Eventually(t, "the old primary's eviction", func(context.Context) (bool, error) {
			for _, replica := range awaitReady(t, s, 2, "orders", "cnpg.io/instanceRole", "replica") {
				if replica.Spec.NodeName == primary.Spec.NodeName && evict(replica) == nil && replica.UID == primary.UID {
					return true, nil
				}
			}
			return false, nil
		})
		s.Kubectl(t, "uncordon", primary.Spec.NodeName)
		s.Kubectl(t, "cordon", cordoned[0].Name)
		equal(t, "instances that left", s.MustVerify(t).Check("database-primary").Count > 0, true)
		s.Kubectl(t, "uncordon", cordoned[0].Name)
	})

	step("the admission webhook fails closed", func(t *testing.T) {
		s.Kubectl(t, "scale", "-n", "policy", "deployment/gate", "--replicas=0")
		harness.Eventually(t, "a new pod to be refused", func(context.Context) (bool, error) {
			result := harness.Run(t, s.Command(t, "kubectl", "run", "probe", "--image=probe", "--dry-run=server"))
			return strings.Contains(result.Stderr, `failed calling webhook "gate.policy.sandbox.invalid"`), nil
		})
		s.Kubectl(t, "scale", "-n", "policy", "deployment/gate", "--replicas=2")
		awaitReady(t, s, 2, "policy", "app", "gate")
	})

	step("a careless roll", func(t *testing.T) {
		s.Kubectl(t, "label", "nodes", "--all", "licensed=yes")
		apply := s.Command(t, "kubectl", "apply", "-f", "-")
		apply.Stdin = strings.NewReader(fragile)
		harness.MustRun(t, apply)
		awaitReady(t, s, 3, "default", "app", "licensed")
		awaitReady(t, s, 1, "default", "app", "import")
		s.Reset(t)
		s.Roll(t, "careless", 1)

		v := s.Verify(t)
		consented := s.Verify(t, "--allow-down", "default/Deployment/licensed,default/Job/import,orders/Cluster/orders-db")
		for check, workload := range map[string]string{
			"workloads-ready":  "default/Deployment/licensed has 0 Ready pods, and should have 3",
			"pods-placed":      "default/Deployment/licensed",
			"running-jobs":     "default/Job/import",
			"database-primary": "orders/Cluster/orders-db",
		} {
			names := func(violation string) bool { return strings.Contains(violation, workload) }
			if got := v.Check(check).Violations; !slices.ContainsFunc(got, names) {
				t.Errorf("%s found %q, want %s", check, got, workload)
			}
			if got := consented.Check(check).Violations; slices.ContainsFunc(got, names) {
				t.Errorf("with --allow-down, %s found %q", check, got)
			}
		}
	})
}
