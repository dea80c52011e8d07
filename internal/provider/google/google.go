// Package google holds the providers for Compute Engine's managed instance groups (MIG) and for GKE
// node pools, which are built on them.
//
// A write returns an operation that has not run yet, and even a DONE operation has only scheduled
// its work. So every read of a group starts with the group's operations, which show whether it is
// busy and whether an accepted write failed later.
package google

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	googleauth "golang.org/x/oauth2/google"
	"golang.org/x/time/rate"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/container/v1"
	"google.golang.org/api/option"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/apicall"
	"github.com/replank/replank/internal/provider/catalog"
	"github.com/replank/replank/internal/provider/details"
)

// The provider names, as given to --provider.
const (
	MIGName = "mig"
	GKEName = "gke"
)

const (
	defaultCompute   = "https://compute.googleapis.com/compute/v1/"
	defaultContainer = "https://container.googleapis.com/"

	// A project's rate limits are shared with everything else in it.
	readsPerSecond = 20
	readBurst      = 100

	// The variables with which gcloud overrides its endpoints.
	computeVariable   = "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE"
	containerVariable = "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER"
)

// Config says which cluster to manage, and how to reach Google Cloud.
type Config struct {
	// Nodes are the cluster's Nodes, from which the project and the pools are found.
	Nodes  []corev1.Node
	Tokens oauth2.TokenSource
	// ComputeEndpoint and ContainerEndpoint default to Google's public endpoints.
	ComputeEndpoint, ContainerEndpoint string
	// RetryDelay is the wait before a read's first retry. It defaults to 50ms.
	RetryDelay time.Duration
	// Reads, if set, limits the rate of read requests.
	Reads *rate.Limiter
}

// ConnectMIG returns a provider for the managed instance groups that the nodes
// belong to, with Application Default Credentials.
func ConnectMIG(ctx context.Context, _ *rest.Config, nodes []corev1.Node, getenv func(string) string) (provider.Provider, error) {
	return connect(ctx, nodes, getenv, NewMIG)
}

// ConnectGKE is ConnectMIG for node pools.
func ConnectGKE(ctx context.Context, _ *rest.Config, nodes []corev1.Node, getenv func(string) string) (provider.Provider, error) {
	return connect(ctx, nodes, getenv, NewGKE)
}

func connect(ctx context.Context, nodes []corev1.Node, getenv func(string) string, newProvider func(context.Context, Config) (provider.Provider, error)) (provider.Provider, error) {
	// The credentials use this context for every later token request, so it must not be cancelled.
	tokenCtx := context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Timeout: apicall.Timeout})
	credentials, err := googleauth.FindDefaultCredentials(tokenCtx, compute.CloudPlatformScope)
	if err != nil {
		return nil, provider.Refuse(provider.Denied, "the cluster runs on Google Cloud, but there are no credentials: %v. "+
			"Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS", err)
	}
	return newProvider(ctx, Config{
		Nodes: nodes, Tokens: credentials.TokenSource, Reads: rate.NewLimiter(readsPerSecond, readBurst),
		ComputeEndpoint: getenv(computeVariable), ContainerEndpoint: getenv(containerVariable),
	})
}

// A client holds what the MIG and GKE providers share: their access to one project.
type client struct {
	project   string
	compute   *compute.Service
	container *container.Service
	caller    apicall.Caller
	details   details.Cache
	// machineTypes caches whether a machine type exists, keyed by ZONE/TYPE.
	machineTypes catalog.Cache[bool]
	backends     catalog.Cache[map[groupRef][]string]
	// forDeletions holds a *sharedread.Reader[members] for each pool's name.
	forDeletions sync.Map

	nodesMu sync.Mutex
	// nodes maps each Node seen so far to the value of its poolLabel, which may be empty.
	nodes map[providerID]string
}

func newClient(ctx context.Context, config Config) (*client, error) {
	ids, err := identify(config.Nodes)
	if err != nil {
		return nil, err
	}
	if config.Tokens == nil {
		return nil, errors.New("there are no credentials for Google Cloud")
	}
	c := &client{project: ids[0].project, nodes: map[providerID]string{}}
	c.caller = apicall.Caller{
		Cloud: "Google Cloud", Classify: classify, ThrottleDelay: 2 * time.Second,
		DeniedRemedy: "Check the Application Default Credentials, and their roles against docs/clouds/google.md",
		RetryDelay:   config.RetryDelay, ReadLimiter: config.Reads,
	}
	for i, id := range ids {
		c.nodes[id] = config.Nodes[i].Labels[poolLabel]
	}
	// Given an HTTP client, the SDK does not search for credentials itself.
	authorised := option.WithHTTPClient(&http.Client{Transport: replyRecorder{&oauth2.Transport{Source: config.Tokens}}})
	computeAt, err := endpoint(computeVariable, config.ComputeEndpoint, defaultCompute)
	if err != nil {
		return nil, err
	}
	containerAt, err := endpoint(containerVariable, config.ContainerEndpoint, defaultContainer)
	if err != nil {
		return nil, err
	}
	if c.compute, err = compute.NewService(ctx, authorised, computeAt); err != nil {
		return nil, err
	}
	c.container, err = container.NewService(ctx, authorised, containerAt)
	return c, err
}

// knownNodes returns a copy of c.nodes.
func (c *client) knownNodes() map[providerID]string {
	c.nodesMu.Lock()
	defer c.nodesMu.Unlock()
	return maps.Clone(c.nodes)
}

// endpoint requires https for any host but loopback, so that tokens are never sent unencrypted.
func endpoint(variable, given, standard string) (option.ClientOption, error) {
	if u, err := url.Parse(cmp.Or(given, standard)); err == nil && u.Host != "" {
		if address, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "https" || u.Scheme == "http" && address.IsLoopback() {
			return option.WithEndpoint(strings.TrimRight(u.String(), "/") + "/"), nil
		}
	}
	return nil, fmt.Errorf("%s must be an https URL such as %s", variable, standard)
}
