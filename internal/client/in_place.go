package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/kube/access"
	"github.com/replank/replank/internal/kube/nodepod"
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
// It runs a pod on each node, which only reads. It calls asking first, once those pods are known to be allowed.
func (s *Session) AskNodes(ctx context.Context, spec *v1alpha1.InPlace, nodes []corev1.Node, asking func(nodes int)) (due []v1alpha1.DueNode, unasked []finding.Finding, err error) {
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
	asking(len(nodes))
	due, err = nodepod.NewRunner(s.API).Due(ctx, spec, nodes)
	return due, unasked, err
}

// A notAdmitted is a refusal that does not depend on the user, such as that of Pod Security.
type notAdmitted struct{ error }

// checkPods returns an error unless the user may run a roll's privileged pods.
func (s *Session) checkPods(ctx context.Context, spec *v1alpha1.InPlace, node string) error {
	if spec == nil || !spec.RunsPods() {
		return nil
	}
	if err := access.Check(ctx, s.API, []access.Permission{access.ForNodePods(spec.Namespace)}); err != nil {
		return fmt.Errorf("the work on a node is done by a privileged pod, and %w", err)
	}
	err := nodepod.NewRunner(s.API).Permitted(ctx, spec, node)
	if nodepod.Refused(err) {
		return notAdmitted{fmt.Errorf("%s. Pass --namespace with a namespace that admits privileged pods", strings.TrimSuffix(err.Error(), "."))}
	}
	return err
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
	case spec.Hold != nil:
		return access.Check(ctx, s.API, access.ForHolds(false))
	case !spec.RunsPods():
		return nil
	}
	// The user's own permissions do not matter while another process creates the pods. If that one may not,
	// it blocks the roll before the first drain, and names the chart's value.
	if err := s.checkPods(ctx, spec, node); errors.As(err, new(notAdmitted)) || !s.leaseHeld(ctx) {
		return err
	}
	return nil
}
