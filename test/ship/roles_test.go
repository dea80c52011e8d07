package ship

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/replank/replank/test/harness"
)

// roles returns the ClusterRoles too, with no namespace.
func roles(t *testing.T, m harness.Manifests) []rbacv1.Role {
	t.Helper()
	return harness.Decode[rbacv1.Role](t, m, "Role", "ClusterRole")
}

// whereAllowed returns the namespaces in which one of the chart's service
// accounts may use a verb on any object of a resource. "" is all of them.
func whereAllowed(t *testing.T, m harness.Manifests, verb, resource string) (namespaces []string) {
	t.Helper()
	all := roles(t, m)
	for _, binding := range harness.Decode[rbacv1.RoleBinding](t, m, "RoleBinding", "ClusterRoleBinding") {
		at := slices.IndexFunc(all, func(r rbacv1.Role) bool {
			return r.Kind == binding.RoleRef.Kind && r.Name == binding.RoleRef.Name && (r.Namespace == "" || r.Namespace == binding.Namespace)
		})
		if at < 0 {
			t.Fatalf("%s binds a role that is missing", binding.Name)
		}
		if slices.ContainsFunc(all[at].Rules, func(r rbacv1.PolicyRule) bool {
			return slices.Contains(r.Verbs, verb) && slices.Contains(r.Resources, resource) && len(r.ResourceNames) == 0
		}) {
			namespaces = append(namespaces, binding.Namespace)
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

func TestNoRoleHasAWildcard(t *testing.T) {
	t.Parallel()
	for _, role := range roles(t, harness.Render(t, everything()...)) {
		for _, rule := range role.Rules {
			if strings.Contains(strings.Join(slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs), ""), "*") {
				t.Errorf("%s has %v", role.Name, rule)
			}
		}
	}
}

func TestWhatLeadsToMorePowerIsGrantedOnlyWhereTheValuesSay(t *testing.T) {
	t.Parallel()
	plain, full := harness.Plain(t, "replank.yaml"), harness.Render(t, everything()...)
	for permission, want := range map[string][]string{
		"create pods/exec":              {"kube-system", "openshift-storage", "rook-ceph"},
		"get pods/exec":                 {"kube-system", "openshift-storage", "rook-ceph"},
		"get services/proxy":            {"openebs"},
		"create jobs":                   {"jobs"},
		"delete persistentvolumeclaims": {"jobs", "kafka", "openebs", "openshift-storage", "rook-ceph"},
		"create pods/proxy":             {"openebs"},
		"delete machines":               {"fleet"},
		"create configmaps":             {"kube-system"},
		"update configmaps":             nil,
		"update leases":                 nil,
		"impersonate serviceaccounts":   nil,
		"get secrets":                   nil,
		"list secrets":                  nil,
		"create pods":                   {"maintenance"},
		"delete pods":                   {"maintenance"},
	} {
		verb, resource, _ := strings.Cut(permission, " ")
		if got := whereAllowed(t, plain, verb, resource); got != nil {
			t.Errorf("by default, replank may %s in %v", permission, got)
		}
		if diff := cmp.Diff(want, whereAllowed(t, full, verb, resource)); diff != "" {
			t.Errorf("where replank may %s, -want +got:\n%s", permission, diff)
		}
	}
}

func TestViewerOnlyReadsAndOperatorWritesOnlyRollsHoldsAndPools(t *testing.T) {
	t.Parallel()
	written := map[string][]string{}
	for _, role := range roles(t, harness.Plain(t, "replank.yaml")) {
		written[role.Name] = []string{}
		for _, rule := range role.Rules {
			if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return !slices.Contains([]string{"get", "list", "watch"}, verb) }) {
				written[role.Name] = append(written[role.Name], rule.Resources...)
			}
		}
	}
	for role, want := range map[string][]string{"replank-viewer": {}, "replank-operator": {"nodeholds", "noderolls", "workerpools"}} {
		if diff := cmp.Diff(want, written[role]); diff != "" {
			t.Errorf("what %s writes, -want +got:\n%s", role, diff)
		}
	}
}
