package guard

import (
	"context"
	"errors"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/charts"
)

const (
	namespace   = "replank-system"
	account     = "replank"
	objectName  = v1alpha1.GuardWebhook
	webhookName = "evictions.replank.dev"
	tokenLife   = 365 * 24 * 60 * 60
)

// grant makes the chart's service account, with each role that the chart can give it, and returns its kubeconfig.
func (g *Guard) grant(ctx context.Context) (kubeconfig string, err error) {
	core, create := g.Client.CoreV1(), metav1.CreateOptions{}
	if _, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, create); err != nil {
		return "", err
	}
	if _, err := core.ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: account}}, create); err != nil {
		return "", err
	}
	for document := range strings.SplitSeq(charts.Roles, "---\n") {
		var role rbacv1.Role
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			return "", err
		}
		// Those are the roles of people, and of the agent.
		if role.Name != "" && !slices.Contains([]string{"viewer", "operator", "agent"}, role.Name) {
			if err := g.bind(ctx, role); err != nil {
				return "", err
			}
		}
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLife))}}
	if request, err = core.ServiceAccounts(namespace).CreateToken(ctx, account, request, create); err != nil {
		return "", err
	}
	config, err := clientcmd.LoadFromFile(g.Dir.Kubeconfig())
	if err != nil {
		return "", err
	}
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: request.Status.Token}
	}
	kubeconfig = g.Dir.State("guard.kubeconfig")
	return kubeconfig, clientcmd.WriteToFile(*config, kubeconfig)
}

// bind creates a role and its binding. Without a namespace, they are a ClusterRole and a ClusterRoleBinding.
func (g *Guard) bind(ctx context.Context, role rbacv1.Role) error {
	rbac, create := g.Client.RbacV1(), metav1.CreateOptions{}
	meta := metav1.ObjectMeta{Namespace: role.Namespace, Name: "sandbox-replank-" + role.Name}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account}}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.Kind, Name: meta.Name}
	var roleErr, bindingErr error
	if role.Namespace == "" {
		_, roleErr = rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: role.Rules}, create)
		_, bindingErr = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}, create)
	} else {
		_, roleErr = rbac.Roles(meta.Namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: role.Rules}, create)
		_, bindingErr = rbac.RoleBindings(meta.Namespace).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}, create)
	}
	return errors.Join(roleErr, bindingErr)
}

// register creates the webhook's configuration and its Secret. As in the chart, the operator fills both.
func (g *Guard) register(ctx context.Context, address string) error {
	meta := metav1.ObjectMeta{Name: objectName}
	if _, err := g.Client.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{ObjectMeta: meta}, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := g.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(ctx, &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: meta,
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: webhookName, AdmissionReviewVersions: []string{"v1"}, ClientConfig: admissionv1.WebhookClientConfig{URL: new("https://" + address + "/evictions")},
			FailurePolicy: new(admissionv1.Ignore), TimeoutSeconds: new(int32(5)), SideEffects: new(admissionv1.SideEffectClassNoneOnDryRun),
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/eviction"}},
			}},
			ObjectSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: v1alpha1.OwnEvictionLabel, Operator: metav1.LabelSelectorOpDoesNotExist},
			}},
		}},
	}, metav1.CreateOptions{})
	return err
}
