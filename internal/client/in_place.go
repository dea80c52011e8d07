package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/kube/access"
	"github.com/replank/replank/internal/kube/nodepod"
	"github.com/replank/replank/internal/operator"
	"github.com/replank/replank/internal/provider/clouds"
	"github.com/replank/replank/internal/roll/phrase"
)

const reasonNodesNotAsked v1alpha1.Reason = "NodesNotAsked"

// cloudFor returns the cloud that a roll's controller needs. An in-place roll needs none, and so no
// credentials either.
func (s *Session) cloudFor(ctx context.Context, spec v1alpha1.NodeRollSpec) (clouds.Cloud, error) {
	if spec.InPlace != nil {
		return clouds.None(clouds.ErrNoCloud), nil
	}
	return s.DiscoverCloud(ctx)
}

// AskNodes returns the nodes that ask for a reboot, and a finding that names those which cannot be asked.
// It runs a pod on each node, which only reads.
func (s *Session) AskNodes(ctx context.Context, spec *v1alpha1.InPlace, nodes []corev1.Node) (due []v1alpha1.DueNode, unasked []finding.Finding, err error) {
	var away []string
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool {
		_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
		if ready != nil && ready.Status == corev1.ConditionTrue {
			return false
		}
		away = append(away, node.Name)
		return true
	})
	if len(away) > 0 {
		unasked = append(unasked, finding.NotChecked(reasonNodesNotAsked,
			"A node that is not Ready cannot say whether it needs a reboot: "+phrase.Some(away)+".", "Run this command again once it is back."))
	}
	if len(nodes) == 0 {
		return nil, nil, fmt.Errorf("no node can say whether it needs a reboot, since none is Ready: %s", phrase.Some(away))
	}
	if err := s.checkPods(ctx, spec, nodes[0].Name); err != nil {
		return nil, nil, err
	}
	due, err = nodepod.NewRunner(s.API).Due(ctx, spec, nodes)
	return due, unasked, err
}

func podNeeds(spec *v1alpha1.InPlace) []access.Permission {
	return []access.Permission{{Resource: "pods", Namespace: cmp.Or(spec.Namespace, v1alpha1.DefaultTaskNamespace), Verbs: []string{"get", "create", "delete"}}}
}

// A notAdmitted is a refusal that does not depend on the user, such as that of Pod Security.
type notAdmitted struct{ error }

// checkPods returns an error unless the user may run a roll's privileged pods.
func (s *Session) checkPods(ctx context.Context, spec *v1alpha1.InPlace, node string) error {
	if spec == nil || !spec.RunsPods() {
		return nil
	}
	if err := access.Check(ctx, s.API, podNeeds(spec)); err != nil {
		return fmt.Errorf("the work on a node is done by a privileged pod, and %w", err)
	}
	if err := nodepod.NewRunner(s.API).Permitted(ctx, spec, cmp.Or(node, "any")); err != nil {
		return notAdmitted{fmt.Errorf("%s. Pass --namespace with a namespace that admits privileged pods", strings.TrimSuffix(err.Error(), "."))}
	}
	return nil
}

// checkAction returns an error if the action of an in-place roll is known to fail, whichever process runs the
// controller.
func (s *Session) checkAction(ctx context.Context, spec *v1alpha1.InPlace, node string) error {
	switch {
	case spec == nil:
		return nil
	case spec.Exec != nil:
		return access.Check(ctx, s.API, []access.Permission{
			{Group: v1alpha1.Group, Resource: "nodereplacements", Verbs: []string{"get"}},
			{Group: v1alpha1.Group, Resource: "nodereplacements", Subresource: "status", Verbs: []string{"update"}},
		})
	case !spec.RunsPods():
		return nil
	}
	holder := s.Rolls.Lease(ctx).Holder(time.Now())
	// The user's own permissions do not matter while another process creates the pods.
	if err := s.checkPods(ctx, spec, node); err != nil && (holder == "" || errors.As(err, new(notAdmitted))) {
		return err
	}
	return s.checkOperator(ctx, holder, podNeeds(spec)[0].Namespace)
}

// checkOperator returns an error if the Lease's holder is a pod that may not create pods in a namespace. Not
// every user may find that out. The roll then halts at its first node, with the API server's refusal.
func (s *Session) checkOperator(ctx context.Context, holder, namespace string) error {
	pod := s.podNamed(ctx, operator.HostOf(holder))
	if pod == nil {
		return nil
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + pod.Namespace + ":" + pod.Spec.ServiceAccountName,
		Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + pod.Namespace, "system:authenticated"},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods", Namespace: namespace},
	}}
	if answered := s.API.Create(ctx, review) == nil; !answered || review.Status.Allowed {
		return nil
	}
	return fmt.Errorf("the operator in pod %s/%s would run this roll, and may not create privileged pods in namespace %s. "+
		"Upgrade its chart with `--set nodePods.enabled=true --set nodePods.namespace=%[3]s`", pod.Namespace, pod.Name, namespace)
}

// podNamed returns the only pod of that name in the cluster, or nil if none is known.
func (s *Session) podNamed(ctx context.Context, name string) *corev1.Pod {
	var pods corev1.PodList
	if name == "" || s.API.List(ctx, &pods, ctrlclient.MatchingFields{metav1.ObjectNameField: name}) != nil || len(pods.Items) != 1 {
		return nil
	}
	return &pods.Items[0]
}
