package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
)

// selectIn resolves a request in a cluster with three nodes of its own and two in a cloud that refuses to answer.
func selectIn(t *testing.T, r request, rolls ...v1alpha1.NodeRoll) string {
	t.Helper()
	objects := []ctrlclient.Object{
		new(decode[v1alpha1.WorkerPool](t, `{metadata: {name: db}, spec: {nodeSelector: {role: db}, policy: {checks: [{name: kafka, when: [BeforeDrain]}]}}}`)),
		new(decode[v1alpha1.WorkerPool](t, `{metadata: {name: web}, spec: {pool: ng-1, policy: {maxSurge: 2, maxUnavailable: 0}, overrides: {acceptDataLoss: [e]}}}`)),
	}
	for _, text := range []string{
		`{metadata: {name: a, labels: {role: db, rack: "1"}}}`,
		`{metadata: {name: b, labels: {role: db}}}`,
		`{metadata: {name: c, labels: {replank.dev/pool: edge, rack: "1"}}}`,
		`{metadata: {name: e, labels: {eks.amazonaws.com/nodegroup: ng-1, tier: cloud}}, spec: {providerID: "aws:///us-east-1a/i-00000000000000001"}}`,
		`{metadata: {name: f, labels: {eks.amazonaws.com/nodegroup: ng-2, tier: cloud}}, spec: {providerID: "aws:///us-east-1a/i-00000000000000002"}}`,
	} {
		objects = append(objects, new(decode[corev1.Node](t, text)))
	}
	scheme, err := client.NewScheme()
	if err != nil {
		t.Fatal(err)
	}
	r, err = (&app{Env: Env{Err: io.Discard}}).resolve(t.Context(), fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build(), r, poolCatalog{
		rolls: rolls, poolsOfNodes: func([]corev1.Node) (map[string]string, error) { return nil, errors.New("no credentials") },
	})
	switch inPlace, policy := r.spec.InPlace, r.spec.Policy; {
	case err != nil:
		return err.Error()
	case inPlace == nil:
		return fmt.Sprintf("replace %v in %v", r.spec.Targets.Nodes, r.spec.Pools)
	case policy.MaxSurge != nil || policy.MaxUnavailable != nil || r.spec.Overrides.AcceptDataLoss != nil:
		return fmt.Sprintf("inherited what is only for replacements: %+v", r.spec)
	default:
		return fmt.Sprintf("%v %q %v, %d checks", r.spec.Pools, inPlace.Selector, inPlace.Nodes, len(policy.Checks))
	}
}

func rebootOf(pools, selector string, nodes ...string) request {
	return request{pools: strings.Fields(pools), selector: selector, spec: v1alpha1.NodeRollSpec{
		InPlace: &v1alpha1.InPlace{Reboot: &v1alpha1.Reboot{}}, Targets: v1alpha1.Targets{Nodes: nodes},
	}}
}

func TestPoolsAndSelectorsChooseNodesWithoutTheCloud(t *testing.T) {
	plan := func(selector string) request { return request{anyCluster: true, selector: selector} }
	for _, c := range []struct {
		r    request
		want string
	}{
		{rebootOf("db", ""), `[db] "role=db" [], 1 checks`},
		{rebootOf("db", "rack=1"), `[db] "role=db,rack=1" [], 1 checks`},
		{rebootOf("edge", ""), `[edge] "" [c], 0 checks`},
		{rebootOf("web", ""), `[web] "" [e], 0 checks`},
		{rebootOf("ng-2 edge", ""), `[edge+ng-2] "" [c f], 0 checks`},
		{rebootOf("", "role=db"), `[nodes] "role=db" [], 1 checks`},
		{rebootOf("", "", "b"), `[nodes] "" [], 1 checks`},
		{rebootOf("", ""), "WorkerPool db declares checks or windows for only some of these nodes"},
		{rebootOf("asg", ""), "the cloud could not be asked: no credentials"},
		{rebootOf("db", "rack=2"), `no node is in pool db and matches the selector "rack=2"`},
		{rebootOf("db", "", "c"), "--node c is not a node that is in pool db"},
		{rebootOf("", "", "zzz"), `node "zzz" not found`},
		{plan("role=db"), `[nodes] "role=db" [], 1 checks`},
		{plan("eks.amazonaws.com/nodegroup=ng-2"), "replace [f] in [ng-2]"},
	} {
		if got := selectIn(t, c.r); !strings.Contains(got, c.want) {
			t.Errorf("%v -l %q:\ngot  %s\nwant %s", c.r.pools, c.r.selector, got, c.want)
		}
	}
}

func TestCommandContinuesARollThatHasChangedTheLabelsOfItsNodes(t *testing.T) {
	r := rebootOf("", "patched=no")
	roll := v1alpha1.NodeRoll{Spec: v1alpha1.NodeRollSpec{Pools: []string{"nodes"}, InPlace: &v1alpha1.InPlace{Reboot: &v1alpha1.Reboot{}, Selector: r.selector}}}
	if got := selectIn(t, r, roll); !strings.HasPrefix(got, "[nodes]") {
		t.Error(got)
	}
}

func TestDumpThatCannotAnswerForStorageIsANo(t *testing.T) {
	const node = `{apiVersion: v1, kind: Node, metadata: {name: a}, status: {conditions: [{type: Ready, status: "True"}]}}`
	pod := func(labels, spec string) string {
		return "\n---\n{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: ns, labels: {" + labels + "}}, spec: {nodeName: a, " + spec + "}}"
	}
	for dump, want := range map[string]result{
		node + pod("", ""): {code: exitOK, stdout: "Yes: a may"},
		node:               {code: exitBlocked, stdout: "has no Pods"},
		node + pod("", "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]"): {code: exitBlocked, stdout: "has no PersistentVolumes"},
		node + pod("app: longhorn-manager", ""):                                       {code: exitBlocked, stdout: "longhorn were not checked"},
	} {
		path := filepath.Join(t.TempDir(), "dump.yaml")
		if err := os.WriteFile(path, []byte(dump), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, command := range []string{"can-stop", "can-remove"} {
			if got := run(command, "a", "--from", path); got.code != want.code || !strings.Contains(got.stdout, want.stdout) {
				t.Errorf("%s of\n%s\ngot %+v, want %+v", command, dump, got, want)
			}
		}
	}
}
