package access_test

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/access"
	"github.com/replank/replank/internal/provider/capi"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/systems"
)

// A grant is one verb on one resource.
type grant struct{ namespace, group, resource, name, verb string }

func (g grant) covers(other grant) bool {
	return g.group == other.group && g.resource == other.resource && g.verb == other.verb &&
		(g.namespace == "" || g.namespace == other.namespace) && (g.name == "" || g.name == other.name)
}

// granted returns what some of the chart's generated roles allow. A ClusterRole
// is bound in a namespace, or with "" everywhere.
func granted(t *testing.T, boundIn map[string]string) []grant {
	t.Helper()
	text, err := os.ReadFile("../../../charts/replank/generated/roles.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var grants []grant
	for document := range strings.SplitSeq(string(text), "---\n") {
		var role rbacv1.Role
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			t.Fatal(err)
		}
		namespace, bound := boundIn[role.Name]
		if role.Namespace != "" {
			namespace = role.Namespace
		}
		for _, rule := range role.Rules {
			if bound {
				grants = append(grants, expand(namespace, rule)...)
			}
		}
	}
	return grants
}

func expand(namespace string, rule rbacv1.PolicyRule) (grants []grant) {
	if len(rule.ResourceNames) == 0 {
		rule.ResourceNames = []string{""}
	}
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			for _, name := range rule.ResourceNames {
				for _, verb := range rule.Verbs {
					grants = append(grants, grant{namespace, group, resource, name, verb})
				}
			}
		}
	}
	return grants
}

func needed(needs []access.Permission) (grants []grant) {
	for _, n := range needs {
		for _, verb := range n.Verbs {
			grants = append(grants, grant{n.Namespace, n.Group, path.Join(n.Resource, n.Subresource), n.Name, verb})
		}
	}
	return grants
}

func testLease() client.ObjectKey { return client.ObjectKey{Namespace: "kube-system", Name: "replank"} }

// everything returns the needs of a roll that uses all there is, and the roles
// that the chart would bind for it.
func everything(t *testing.T) (needs, roles []grant) {
	t.Helper()
	reports := map[string]storage.Report{}
	for _, name := range []string{"longhorn", "ceph/storage", "portworx", "cstor", "mayastor", "mayastor/bundled", "zfs"} {
		reports[name] = storage.Report{Pods: []storage.PodSelector{{Namespace: "storage"}}}
	}
	policy := v1alpha1.RollPolicy{
		Checks:           []v1alpha1.Check{{Job: &v1alpha1.JobCheck{Namespace: "jobs"}}},
		Probe:            &v1alpha1.Probe{Namespace: "probe"},
		ReplicatedClaims: []v1alpha1.ReplicatedClaims{{Namespace: "claims"}},
	}
	return needed(slices.Concat(access.ForRoll(testLease(), policy), systems.Permissions(reports), systems.StopPermissions(reports), capi.Permissions("fleet", true), []access.Permission{access.ForNodePods("pods")})), granted(t, map[string]string{
		"controller": "", "zfs": "", "cluster-api": "fleet", "check-jobs": "jobs", "check-probe": "probe", "check-claims": "claims", "node-pods": "pods",
		"storage-ceph": "storage", "storage-portworx": "storage", "storage-cstor": "storage", "storage-mayastor": "storage",
	})
}

func wantCovered(t *testing.T, needs, roles []grant) {
	t.Helper()
	for _, need := range needs {
		if !slices.ContainsFunc(roles, func(g grant) bool { return g.covers(need) }) {
			t.Errorf("no role grants %+v. Add a marker, and run `make generate`", need)
		}
	}
}

func TestOperatorsRolesGrantAllThatIsCheckedBeforeARoll(t *testing.T) {
	needs, roles := everything(t)
	wantCovered(t, needs, roles)
}

func TestPeoplesRolesGrantAllThatIsCheckedBesideAnOperator(t *testing.T) {
	wantCovered(t, needed(append(access.ForFollowing(testLease()), access.ForHolds(false)...)), granted(t, map[string]string{"viewer": "", "operator": ""}))
}

func TestEveryWriteInTheOperatorsRolesIsCheckedBeforeARoll(t *testing.T) {
	needs, roles := everything(t)
	for _, g := range roles {
		switch {
		case slices.Contains([]string{"get", "list", "watch"}, g.verb):
		case g.group == v1alpha1.Group: // the operator also keeps the declared kinds, and prunes
		case g.resource == "pods/exec": // a plan needs it already
		case g.resource == "deployments/scale": // only for a Deployment that asks
		case g.name == "iks-ca-configmap": // only for an autoscaled pool on IBM Cloud, and before any other change
		case !slices.ContainsFunc(needs, g.covers):
			t.Errorf("a role grants %+v, which is not checked", g)
		}
	}
}
