// Package clouds is the registry of providers. It finds out from a cluster's Nodes which providers
// run the cluster, and routes each request to the one that has the pool. To add a cloud, add a row
// to the table in table.go.
package clouds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/capi"
)

// ErrNoCloud means that no Node belongs to a cloud that replank supports.
var ErrNoCloud = errors.New("no node belongs to a supported cloud")

// A Cloud reaches the pools of all of a cluster's providers.
type Cloud struct {
	// Name is the name of the first provider found when connecting, or "" if there was none.
	Name string
	provider.Provider

	members *members
}

// Options holds the settings that cannot be derived from the Nodes.
type Options struct {
	// Provider, if set, limits replank to that provider's pools.
	Provider string
	// Management is needed only if the Cluster API objects are in another cluster.
	Management Management
}

// Management locates Cluster API's management cluster.
type Management = capi.Management

// AddFlags binds the options to command-line flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Provider, "provider", o.Provider,
		"use only this API's pools, if two have one name (default all): "+names(o.table()))
	flags.StringVar(&o.Management.Kubeconfig, "capi-kubeconfig", o.Management.Kubeconfig,
		"the kubeconfig of Cluster API's management cluster, if that is another (default $REPLANK_CAPI_KUBECONFIG)")
	flags.StringVar(&o.Management.Context, "capi-context", o.Management.Context,
		"the kubeconfig context of Cluster API's management cluster, if that is another")
}

// Connect returns the providers that the nodes belong to, with credentials from each cloud's usual
// sources. Wrong credentials may show only at the first call. Along with ErrNoCloud it returns a
// usable Cloud without pools, which can Follow the Nodes that join later.
func Connect(ctx context.Context, cluster *rest.Config, nodes []corev1.Node, opts Options, getenv func(string) string) (Cloud, error) {
	table, err := selectProvider(opts.table(), nodes, opts.Provider)
	if err != nil {
		return Cloud{}, err
	}
	return connect(table, nodes, func(c cloud, owned []corev1.Node) (provider.Provider, error) {
		return c.connect(ctx, cluster, owned, getenv)
	})
}

func connect(table []cloud, nodes []corev1.Node, dial dialer) (Cloud, error) {
	all := newMembers(table, nodes, dial)
	found := all.list()
	switch len(found) {
	case 0:
		return Cloud{Provider: router{all}, members: all}, all.noCloud
	case 1:
		only, err := all.provider(found[0])
		return Cloud{Name: found[0].name, Provider: only, members: all}, err
	}
	return Cloud{Name: found[0].name, Provider: router{all}, members: all}, nil
}

// None returns the Cloud of an imported cluster. It has no pools, and refuses every request with
// the cause.
func None(cause error) Cloud {
	return Cloud{Provider: router{&members{noCloud: cause}}}
}

// Follow returns a Cloud whose providers change with the cluster's Nodes, and the event handler to
// add to a Node informer.
func (c Cloud) Follow() (Cloud, toolscache.ResourceEventHandler) {
	if c.members == nil {
		return c, toolscache.ResourceEventHandlerFuncs{}
	}
	c.Provider = router{c.members}
	return c, c.members.handler()
}

// NameFor returns a provider's name without making a request. It prefers the provider in which one
// of the pools was found, then the declared provider if the cluster has it, and then the cluster's
// first provider. It returns "" if the cluster has no cloud.
func (c Cloud) NameFor(declared string, pools ...string) string {
	if c.members == nil {
		return c.Name
	}
	for _, pool := range pools {
		if m := c.members.lastMemberFor(pool); m != nil {
			return m.name
		}
	}
	all := c.members.list()
	if slices.ContainsFunc(all, func(m *member) bool { return m.name == declared }) {
		return declared
	}
	if len(all) == 0 {
		return ""
	}
	return all[0].name
}

// PoolOf returns the pool that a Node's metadata names, or "". It also returns "" where the pool
// could only be guessed, as for self-managed groups on AWS and Google Cloud.
func (c Cloud) PoolOf(node *corev1.Node) string {
	if c.members == nil {
		return ""
	}
	return poolOf(c.members.table, node)
}

// PoolOf is Cloud.PoolOf without a connection, and so without credentials.
func (o Options) PoolOf(node *corev1.Node) string { return poolOf(o.table(), node) }

// Owns reports whether a Node belongs to one of the providers.
func (o Options) Owns(node *corev1.Node) bool { return ownerOf(o.table(), node) >= 0 }

func poolOf(table []cloud, node *corev1.Node) string {
	at := ownerOf(table, node)
	if at < 0 || table[at].guessesPools {
		return ""
	}
	if pools, err := table[at].poolsFromNodes([]corev1.Node{*node}); err == nil && len(pools) == 1 {
		return pools[0].Name
	}
	return ""
}

// PoolsFromNodes returns the pools as far as the Nodes alone show them, for a plan that cannot ask
// the cloud. It reports every machine as running and up to date.
func PoolsFromNodes(nodes []corev1.Node, opts Options) ([]provider.Pool, error) {
	table, err := selectProvider(opts.table(), nodes, opts.Provider)
	if err != nil {
		return nil, err
	}
	owned := make([][]corev1.Node, len(table))
	for i := range nodes {
		if at := ownerOf(table, &nodes[i]); at >= 0 {
			owned[at] = append(owned[at], nodes[i])
		}
	}
	var all []provider.Pool
	var failure error
	for at, c := range table {
		if len(owned[at]) > 0 {
			pools, err := c.poolsFromNodes(owned[at])
			all, failure = append(all, pools...), cmp.Or(failure, err)
		}
	}
	// One provider's failure, such as for a VM that is in no pool, must not hide the others' pools.
	if len(all) > 0 {
		return all, nil
	}
	return nil, cmp.Or(failure, noCloud(table, nodes))
}

// selectProvider reduces the table to the provider that the user named, if any.
func selectProvider(table []cloud, nodes []corev1.Node, name string) ([]cloud, error) {
	if name == "" {
		return table, nil
	}
	at := slices.IndexFunc(table, func(c cloud) bool { return c.name == name })
	if at < 0 {
		return nil, fmt.Errorf("provider %q is not known. Choose from: %s", name, names(table))
	}
	table = table[at : at+1]
	if !slices.ContainsFunc(nodes, func(node corev1.Node) bool { return ownerOf(table, &node) == 0 }) {
		return nil, fmt.Errorf("no node belongs to provider %s: %w", name, describeNodes(nodes))
	}
	return table, nil
}

// ownerOf returns the index of the first provider that owns the node, or -1.
func ownerOf(table []cloud, node *corev1.Node) int {
	if _, managed := ManagerOf(node); managed {
		return -1
	}
	return slices.IndexFunc(table, func(c cloud) bool { return c.owns(node) })
}

func noCloud(table []cloud, nodes []corev1.Node) error {
	return fmt.Errorf("%w (%s): %w", ErrNoCloud, names(table), describeNodes(nodes))
}

// describeNodes gives an example of what the Nodes look like, to explain why no provider matched.
func describeNodes(nodes []corev1.Node) error {
	if len(nodes) == 0 {
		return errors.New("the cluster has no nodes")
	}
	for i := range nodes {
		if manager, managed := ManagerOf(&nodes[i]); managed {
			return fmt.Errorf("for example, node %s belongs to %s", nodes[i].Name, manager)
		}
		if id := nodes[i].Spec.ProviderID; id != "" {
			return fmt.Errorf("for example, node %s has the providerID %q", nodes[i].Name, id)
		}
	}
	return errors.New("none has a spec.providerID, which the cloud's controller manager sets")
}

func names(clouds []cloud) string {
	var all []string
	for _, c := range clouds {
		all = append(all, c.name)
	}
	return strings.Join(all, ", ")
}
