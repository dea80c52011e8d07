package harness

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// deployed describes how the chart runs the operator. No container runs in a sandbox, so tests run its
// replicas as local processes.
type deployed struct {
	kubeconfig string
	args       []string
}

// Deploy applies the chart's service accounts and roles, with values as for
// `helm --set`, and those of the sandbox's storage system. It makes no pods.
// Without values it takes the plain manifests, and needs no Helm.
func (s *Sandbox) Deploy(t testing.TB, values ...string) {
	t.Helper()
	manifests := Plain(t, "replank.yaml")
	if len(values) > 0 {
		manifests = append(manifests.Of("Namespace"), Render(t, values...)...)
	}
	for _, system := range []string{"ceph", "portworx", "cstor", "mayastor"} {
		if roles := Plain(t, "storage/"+system+".yaml"); s.hasNamespacesOf(t, roles) {
			manifests = append(manifests, roles...)
		}
	}
	for _, object := range manifests.Of("Namespace", "ServiceAccount", "ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding") {
		if err := s.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"), client.ForceOwnership); err != nil {
			t.Fatalf("apply %s %s: %v", object.GetKind(), object.GetName(), err)
		}
	}
	s.Adopt(t, Decode[appsv1.Deployment](t, manifests, "Deployment")[0])
}

func (s *Sandbox) hasNamespacesOf(t testing.TB, manifests Manifests) bool {
	t.Helper()
	return !slices.ContainsFunc(manifests.Of("RoleBinding"), func(binding *unstructured.Unstructured) bool {
		err := s.Client.Get(t.Context(), client.ObjectKey{Name: binding.GetNamespace()}, &corev1.Namespace{})
		if client.IgnoreNotFound(err) != nil {
			t.Fatal(err)
		}
		return apierrors.IsNotFound(err)
	})
}

// Adopt makes Operator and AsOperator use the arguments and service account of an installed
// Deployment.
func (s *Sandbox) Adopt(t testing.TB, deployment appsv1.Deployment) {
	t.Helper()
	pod := deployment.Spec.Template.Spec
	operator := &deployed{kubeconfig: s.KubeconfigOf(t, deployment.Namespace, pod.ServiceAccountName)}
	for _, arg := range pod.Containers[0].Args {
		if flag, _, _ := strings.Cut(arg, "="); strings.HasSuffix(flag, "-bind-address") {
			arg = flag + "=127.0.0.1:0"
		}
		operator.args = append(operator.args, arg)
	}
	Eventually(t, "the operator's role to take effect", func(context.Context) (bool, error) {
		return Run(t, s.Command(t, "kubectl", "--kubeconfig", operator.kubeconfig, "auth", "can-i", "create", "leases", "-n", "kube-system")).Code == 0, nil
	})
	s.operator.Store(operator)
}

// KubeconfigOf returns the path of a kubeconfig with a service account's token.
func (s *Sandbox) KubeconfigOf(t testing.TB, namespace, serviceAccount string) string {
	t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: serviceAccount}}
	request := &authenticationv1.TokenRequest{}
	if err := s.Client.SubResource("token").Create(t.Context(), account, request); err != nil {
		t.Fatalf("get a token for %s/%s: %v", namespace, serviceAccount, err)
	}
	config, err := clientcmd.LoadFromFile(s.Getenv("KUBECONFIG"))
	if err != nil {
		t.Fatal(err)
	}
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: request.Status.Token}
	}
	// The file is in the sandbox's folder, so that it outlives a subtest.
	path := filepath.Join(s.Dir, namespace+"."+serviceAccount+".kubeconfig")
	if err := clientcmd.WriteToFile(*config, path); err != nil {
		t.Fatal(err)
	}
	return path
}

// Operator prepares a replica of the operator, with the Deployment's arguments followed by args, and
// with its service account. It calls Deploy if that has not been called.
func (s *Sandbox) Operator(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return s.AsOperator(t, slices.Concat(s.deployOnce(t).args, args)...)
}

// AsOperator prepares any command of replank, as the operator's service account.
func (s *Sandbox) AsOperator(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := s.Command(t, "replank", args...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+s.deployOnce(t).kubeconfig)
	return cmd
}

// Deployed reports whether the operator's roles are in place.
func (s *Sandbox) Deployed() bool { return s.operator.Load() != nil }

func (s *Sandbox) deployOnce(t testing.TB) *deployed {
	t.Helper()
	if !s.Deployed() {
		s.Deploy(t)
	}
	return s.operator.Load()
}

// refusedRequest matches the log of a request that the operator's role did not allow.
const refusedRequest = `serviceaccount:` + Namespace + `:replank\\*" cannot (get|list|watch|create|update|patch|delete).*`

// WantNoRefusal fails the test, at its end, if the process logged a request that the operator's role
// did not allow. Some such refusals only slow a roll or lose an Event, so nothing else would notice
// them. Refused impersonation is ignored, since users grant that themselves.
func (p *Process) WantNoRefusal(t testing.TB) *Process {
	t.Helper()
	refusal := regexp.MustCompile(refusedRequest)
	t.Cleanup(func() {
		if found := refusal.FindString(p.Output()); found != "" {
			t.Errorf("the chart's role lacks a permission: %s", found)
		}
	})
	return p
}
