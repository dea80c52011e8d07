package ship

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/internal/cli"
	"github.com/replank/replank/test/harness"
)

// everything turns on every part of the chart.
func everything() []string {
	return []string{
		"provider=eks", "clusterName=prod", "webhook.secretName=hook", "zfs.enabled=true", "nodePods.enabled=true", "nodePods.namespace=maintenance",
		"guard.enabled=true", "guard.assume=reboot", "guard.policy.maxUnavailable=1",
		"aws.roleARN=arn:aws:iam::123456789012:role/replank", "azure.clientID=client", "azure.tenantID=tenant",
		"google.serviceAccount=replank@example.com", "ibm.trustedProfileID=Profile-1", "ibm.secretName=ibm",
		"clusterAPI.namespace=fleet", "clusterAPI.secretName=management",
		"storage.ceph.namespaces={rook-ceph,openshift-storage}", "storage.portworx.namespaces={kube-system}",
		"storage.cstor.namespaces={openebs}", "storage.mayastor.namespaces={openebs}",
		"checks.jobNamespaces={jobs}", "checks.probeNamespaces={jobs}", "checks.claimNamespaces={kafka}",
		"checks.objects[0].apiGroup=postgresql.cnpg.io", "checks.objects[0].resources={clusters}",
		"addons.enabled=true", "addons.serviceAccounts[0].namespace=kube-system", "addons.serviceAccounts[0].name=installer",
		"monitoring.podMonitor.enabled=true", "monitoring.prometheusRule.enabled=true", "monitoring.dashboard.enabled=true",
		"tolerations[0].key=dedicated", "tolerations[0].operator=Exists", "priorityClassName=high", "imagePullSecrets[0].name=registry",
		"podLabels.team=platform", "podAnnotations.note=text", "env[0].name=HTTPS_PROXY", "envFrom[0].secretRef.name=cloud",
	}
}

func operatorPod(t *testing.T, m harness.Manifests) corev1.PodTemplateSpec {
	t.Helper()
	return harness.Decode[appsv1.Deployment](t, m, "Deployment")[0].Spec.Template
}

func TestHelmLintPasses(t *testing.T) {
	t.Parallel()
	harness.MustRun(t, harness.Helm(t, "lint", "--strict", harness.Chart(t)))
	harness.MustRun(t, harness.Helm(t, "lint", "--strict", harness.Chart(t), "--set", strings.Join(everything(), ",")))
}

func TestNoTwoObjectsShareAName(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for _, object := range harness.Render(t, everything()...) {
		id := object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName()
		if seen[id] {
			t.Errorf("there are two of %s", id)
		}
		seen[id] = true
	}
}

func TestProgramTakesEveryArgumentThatTheChartGivesIt(t *testing.T) {
	t.Parallel()
	m := harness.Render(t, everything()...)
	agent := harness.Decode[appsv1.DaemonSet](t, m, "DaemonSet")[0].Spec.Template
	for _, pod := range []corev1.PodTemplateSpec{operatorPod(t, m), agent, harness.Decode[batchv1.Job](t, m, "Job")[0].Spec.Template} {
		var output strings.Builder
		args := slices.Concat([]string{"replank"}, pod.Spec.Containers[0].Args, []string{"--help"})
		if code := cli.Run(cli.Env{Args: args, Out: &output, Err: &output, Getenv: os.Getenv}); code != 0 {
			t.Errorf("%v exited %d: %s", args, code, &output)
		}
	}
}

func TestEachCloudsIdentityReachesThePod(t *testing.T) {
	t.Parallel()
	m := harness.Render(t, everything()...)
	for _, account := range harness.Decode[corev1.ServiceAccount](t, m, "ServiceAccount") {
		want := map[string]map[string]string{"replank": {
			"eks.amazonaws.com/role-arn":        "arn:aws:iam::123456789012:role/replank",
			"azure.workload.identity/client-id": "client",
			"azure.workload.identity/tenant-id": "tenant",
			"iam.gke.io/gcp-service-account":    "replank@example.com",
		}}
		if diff := cmp.Diff(want[account.Name], account.Annotations); diff != "" {
			t.Errorf("the annotations of %s, -want +got:\n%s", account.Name, diff)
		}
	}
	pod := operatorPod(t, m)
	if pod.Labels["azure.workload.identity/use"] != "true" {
		t.Errorf("Azure's webhook would pass over a pod with the labels %v", pod.Labels)
	}
	container, token := pod.Spec.Containers[0], pod.Spec.Volumes[0].Projected.Sources[0].ServiceAccountToken
	file := corev1.EnvVar{Name: "IBMCLOUD_CR_TOKEN_FILE", Value: container.VolumeMounts[0].MountPath + "/" + token.Path}
	if token.Audience != "iam" || !slices.Contains(container.Env, file) {
		t.Errorf("IBM's token is %+v, and the environment %+v", token, container.Env)
	}
	if before := operatorPod(t, harness.Plain(t, "replank.yaml")); before.Annotations["checksum/identity"] == pod.Annotations["checksum/identity"] {
		t.Error("a new identity would not replace the pods")
	}
}

func TestOperatorIsConfinedAndHasNothingThatBlocksADrain(t *testing.T) {
	t.Parallel()
	pod := operatorPod(t, harness.Render(t, everything()...)).Spec
	if !*pod.SecurityContext.RunAsNonRoot || !*pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem {
		t.Error("it may be root, or write to its image")
	}
	if slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil || v.HostPath != nil }) {
		t.Errorf("a roll would ask for consent to lose one of %+v", pod.Volumes)
	}
	for _, spread := range pod.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable != corev1.ScheduleAnyway {
			t.Errorf("the spread over %s can keep a replica Pending", spread.TopologyKey)
		}
	}
}

func TestAlertsAndDashboardArriveUnchanged(t *testing.T) {
	t.Parallel()
	m := harness.Render(t, everything()...)
	var dashboard string
	for _, config := range harness.Decode[corev1.ConfigMap](t, m, "ConfigMap") {
		dashboard += config.Data["replank.json"]
	}
	if diff := cmp.Diff(read(t, harness.Chart(t)+"/files/dashboard.json"), dashboard); diff != "" {
		t.Errorf("the dashboard, -file +rendered:\n%s", diff)
	}
	want, err := yaml.YAMLToJSON([]byte(read(t, harness.Chart(t)+"/files/alerts.yaml")))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(m.Of("PrometheusRule")[0].Object["spec"]); err != nil || string(got) != string(want) {
		t.Errorf("the alerts are %s, want %s: %v", got, want, err)
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replica=3":                         "replica",
		"guard.enabled=true,replicas=1":     "replicas of at least 2",
		"guard.assume=restart":              "assume",
		"retention=30d":                     "retention",
		"retention=30":                      "retention",
		"storage.ceph.namespaces=rook-ceph": "namespaces",
		// An empty namespace would turn a RoleBinding into a ClusterRoleBinding.
		"storage.ceph.namespaces[0]=":                                            "namespaces",
		"checks.objects[0].apiGroup=,checks.objects[0].resources={*}":            "resources",
		"tolerations[0].operator=Exists":                                         "the node that it is draining",
		"addons.serviceAccounts[0].namespace=a,addons.serviceAccounts[0].name=b": "addons.enabled=true",
	} {
		if result := harness.Run(t, harness.Template(t, values)); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("with %s Helm exited %d: %s", values, result.Code, result.Stderr)
		}
	}
}
