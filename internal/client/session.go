// Package client is how the command line and the Terraform provider work on a cluster. Both open a
// Session, and take the same steps through it:
//
//	step       a roll         declared objects
//	plan       Plan           Preview
//	authorize  AuthorizeRoll  AuthorizeApply
//	store      Rolls.Create   Apply, Delete
//	follow     Run.Follow     Waiter.Wait
//
// While it follows, a session runs the controller in its own process if no other process holds the
// Lease. The package displays nothing.
package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/client/inventory"
	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/kube/blocking"
	"github.com/replank/replank/internal/operator"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/clouds"
	"github.com/replank/replank/internal/roll/remedy"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/systems"
)

const defaultLeaseDuration = 15 * time.Second

// ErrNoCloud means that no node belongs to a cloud whose machines replank can replace.
var ErrNoCloud = clouds.ErrNoCloud

// Options configure a Session. Only Getenv is required.
type Options struct {
	Cloud  clouds.Options
	Getenv func(string) string
	// IdentityPrefix starts the name under which this process holds the Lease.
	IdentityPrefix string
	LeaseDuration  time.Duration
	Logger         logr.Logger
	// Source is the front end for which the remedies in a plan are worded.
	Source remedy.Source
}

// A Session is a connection to one cluster. It serves either rolls, one at a time, or one set of
// declared objects. It is not for concurrent use.
type Session struct {
	Options
	API   ctrlclient.WithWatch
	Rolls *rollclient.Client
	// ClusterName is the name of the kubeconfig's context, or else the API server's address.
	ClusterName string
	// Identity names this process as the holder of the Lease.
	Identity string

	// config has no timeout, and so suits watches. timedConfig is for all other requests.
	config, timedConfig *rest.Config
	serverVersion       string
	// poolCloud caches the cloud of the declared WorkerPools.
	poolCloud *clouds.Cloud
	// controllerCloud is nil until this process is known to have the credentials and permissions that
	// the controller needs. The embedded controller never starts before then.
	controllerCloud *clouds.Cloud
}

// Connect opens a session on the cluster of a kubeconfig, and checks that the cluster answers.
// kubeContext is the context that the user chose, if any.
func Connect(ctx context.Context, kubeconfig clientcmd.ClientConfig, kubeContext string, opts Options) (s *Session, err error) {
	opts.LeaseDuration = cmp.Or(opts.LeaseDuration, defaultLeaseDuration)
	s = &Session{Options: opts, Identity: opts.IdentityPrefix + operator.Identity()}
	if s.config, s.ClusterName, err = restConfig(kubeconfig, kubeContext); err != nil {
		return nil, err
	}
	s.timedConfig = rest.CopyConfig(s.config)
	s.timedConfig.Timeout = requestTimeout
	if s.serverVersion, err = serverVersion(ctx, s.config); err != nil {
		return nil, err
	}
	if s.API, err = newAPI(s.timedConfig, s.config); err != nil {
		return nil, err
	}
	s.Rolls = rollclient.New(s.API, leaseKey())
	return s, nil
}

func leaseKey() ctrlclient.ObjectKey {
	return ctrlclient.ObjectKey{Namespace: operator.LeaseNamespace, Name: operator.LeaseName}
}

// readStorage asks every storage system for its status. disks may be nil. stopping is as for storage.Driver.Read.
func (s *Session) readStorage(ctx context.Context, disks storage.Disks, stopping []string) (storage.Status, error) {
	api, err := kubeapi.New(s.timedConfig)
	if err != nil {
		return storage.Status{}, err
	}
	api.Disks = disks
	return systems.New(api).WaitForStatus(ctx, stopping)
}

// connectCloud returns the cloud that the nodes belong to. The connection outlives ctx, so that a
// controller that is stopping can finish its calls.
func (s *Session) connectCloud(ctx context.Context, nodes []corev1.Node) (clouds.Cloud, error) {
	return blocking.Call(ctx, func() (clouds.Cloud, error) {
		return clouds.Connect(context.WithoutCancel(ctx), s.config, nodes, s.Cloud, s.Getenv)
	})
}

// DiscoverCloud connects to the cloud of the cluster's nodes, and checks that the credentials work.
// On an imported cluster it returns clouds.ErrNoCloud, and a Cloud without pools.
func (s *Session) DiscoverCloud(ctx context.Context) (clouds.Cloud, error) {
	nodes, err := loader.Nodes(ctx, s.API)
	if err != nil {
		return clouds.Cloud{}, err
	}
	cloud, err := s.connectCloud(ctx, nodes)
	if err != nil {
		return cloud, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// If the cluster has several providers, one that answers is enough.
	if names, err := cloud.Pools(ctx); err != nil && len(names) == 0 {
		return clouds.Cloud{}, err
	}
	return cloud, nil
}

// management returns a reader of the cluster that has Cluster API's Machines.
func (s *Session) management() (ctrlclient.Reader, error) {
	config, err := s.Cloud.Management.Config(s.timedConfig, s.Getenv)
	if err != nil {
		return nil, err
	}
	return ctrlclient.New(config, ctrlclient.Options{})
}

// Inventory lists what the cluster has. Its Failures name the sources that could not be read.
func (s *Session) Inventory(ctx context.Context) inventory.Inventory {
	var disks storage.Disks
	return inventory.Gather(ctx, inventory.Sources{
		Reader: s.API, Management: s.management,
		Storage: func(ctx context.Context) (storage.Status, error) { return s.readStorage(ctx, disks, nil) },
		Cloud: func(ctx context.Context, nodes []corev1.Node) (string, provider.Provider, error) {
			cloud, err := s.connectCloud(ctx, nodes)
			if errors.Is(err, clouds.ErrNoCloud) {
				return "", clouds.None(err), nil
			}
			if err == nil {
				disks = cloud
			}
			return cloud.Name, cloud, err
		},
	}, time.Now())
}
