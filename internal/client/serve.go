package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/zfspool"
	"github.com/replank/replank/internal/kube/install"
	"github.com/replank/replank/internal/operator"
	"github.com/replank/replank/internal/operator/notify"
	"github.com/replank/replank/internal/provider/clouds"
)

// OperatorOptions configure RunOperator. The session supplies the connection, the cloud, the Lease's
// identity and duration, and the logger.
type OperatorOptions operator.Options

// SetWebhook makes the operator post to a Slack-compatible URL. clusterName starts each message.
func (o *OperatorOptions) SetWebhook(url, clusterName string) (err error) {
	o.Webhook, err = notify.NewWebhook(url, clusterName)
	return err
}

// RunOperator runs the controllers for every object in the cluster, until ctx ends.
func (s *Session) RunOperator(ctx context.Context, opts OperatorOptions) error {
	crds, err := s.neededCRDs(ctx, install.Probe)
	if err != nil {
		return err
	}
	// Without NodeHolds there are no holds to serve. Their controller starts once the CRD is there.
	crds = slices.DeleteFunc(crds, func(crd install.CRD) bool {
		return crd.State == install.Missing && crd.BuiltIn.Spec.Names.Kind == "NodeHold"
	})
	if len(crds) > 0 {
		return fmt.Errorf("the CRD %s is %s. Run `replank install --crds`", crds[0].Name, crds[0].State)
	}
	// An imported cluster has no cloud, but still has labels and add-ons to manage.
	if opts.Cloud, err = s.DiscoverCloud(ctx); err != nil && !errors.Is(err, clouds.ErrNoCloud) {
		return err
	}
	if opts.Removers, err = operator.Removers(s.config, s.Cloud.Management, s.Getenv); err != nil {
		return err
	}
	opts.Config, opts.Identity, opts.LeaseDuration, opts.Logger = s.config, s.Identity, s.LeaseDuration, s.Logger
	return operator.Run(ctx, operator.Options(opts))
}

// AgentOptions configure RunAgent. The session supplies the connection and the logger.
type AgentOptions = zfspool.Options

// RunAgent manages the ZFSPools of one node, until ctx ends.
func (s *Session) RunAgent(ctx context.Context, opts AgentOptions) error {
	if err := s.API.List(ctx, &v1alpha1.ZFSPoolList{}, ctrlclient.Limit(1)); apierrors.IsNotFound(err) {
		return errors.New("the CRD zfspools.replank.dev is missing. Run `replank install --crds`")
	} else if err != nil {
		return fmt.Errorf("list ZFSPools: %w", err)
	}
	if err := s.API.Get(ctx, ctrlclient.ObjectKey{Name: opts.Node}, &corev1.Node{}); err != nil {
		return fmt.Errorf("read the agent's own Node: %w", err)
	}
	opts.Config, opts.Logger = s.config, s.Logger
	return zfspool.Run(ctx, opts)
}
