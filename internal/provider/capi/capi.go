// Package capi is the provider for Cluster API's MachineDeployments.
package capi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/replank/replank/internal/provider"
)

// Name is the provider's name.
const Name = "capi"

// Management locates the management cluster, which holds the Cluster API objects. If both fields
// are empty, that is the cluster being rolled.
type Management struct {
	Kubeconfig, Context string
}

// Provider manages the MachineDeployments of one Cluster.
type Provider struct {
	client  *client
	cluster string
	// writing allows one write at a time, because a write may take several requests.
	writing *semaphore.Weighted

	hardware sync.Map // from reference to cachedHardware

	mu sync.Mutex
	// nodeIDs holds the Nodes' provider ids. verified is set once the management cluster has been
	// seen to have a Machine with one of those ids.
	nodeIDs  sets.Set[string]
	verified bool
}

// New returns a provider for the Cluster of that namespace and name.
func New(management *rest.Config, namespace, cluster string) (*Provider, error) {
	if !validName(namespace) || !validName(cluster) {
		return nil, fmt.Errorf("%q is not the namespace and name of a Cluster", namespace+"/"+cluster)
	}
	c, err := newClient(management, namespace)
	if err != nil {
		return nil, fmt.Errorf("set up the management cluster's client: %w", err)
	}
	return &Provider{client: c, cluster: cluster, writing: semaphore.NewWeighted(1), nodeIDs: sets.New[string]()}, nil
}

// Owns reports whether Cluster API created the node. The nodes of a MachinePool are excluded,
// because they belong to one of the cloud's own instance groups.
func Owns(node *corev1.Node) bool {
	return node.Annotations[clusterNameKey] != "" && node.Annotations[ownerKindKey] != "MachinePool"
}

// Connect returns the provider for the nodes.
func (m Management) Connect(_ context.Context, cluster *rest.Config, nodes []corev1.Node, getenv func(string) string) (provider.Provider, error) {
	if len(nodes) == 0 {
		return nil, errors.New("no node has the annotation " + clusterNameKey)
	}
	clusterOf := func(node *corev1.Node) string {
		return node.Annotations[clusterNamespaceKey] + "/" + node.Annotations[clusterNameKey]
	}
	for i := range nodes {
		if a, b := clusterOf(&nodes[0]), clusterOf(&nodes[i]); a != b {
			return nil, fmt.Errorf("nodes %s and %s belong to different Clusters, %s and %s", nodes[0].Name, nodes[i].Name, a, b)
		}
	}
	management, err := m.Config(cluster, getenv)
	if err != nil {
		return nil, err
	}
	p, err := New(management, nodes[0].Annotations[clusterNamespaceKey], nodes[0].Annotations[clusterNameKey])
	if err != nil {
		return nil, err
	}
	for i := range nodes {
		p.Follow(&nodes[i])
	}
	return p, nil
}

// Config returns the management cluster's connection, which is cluster itself unless another is named.
func (m Management) Config(cluster *rest.Config, getenv func(string) string) (*rest.Config, error) {
	if m.Kubeconfig = cmp.Or(m.Kubeconfig, getenv("REPLANK_CAPI_KUBECONFIG")); m == (Management{}) {
		return cluster, nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = m.Kubeconfig
	management, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: m.Context}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("load the management cluster's kubeconfig (--capi-kubeconfig, --capi-context): %w", err)
	}
	return management, nil
}

// PoolsFromNodes returns the pools as far as the Nodes alone show them. It relies on a MachineSet
// being named after its MachineDeployment, with a random suffix.
func PoolsFromNodes(nodes []corev1.Node) ([]provider.Pool, error) {
	members := map[string][]provider.Machine{}
	for i := range nodes {
		node := &nodes[i]
		set := node.Annotations[ownerNameKey]
		if end := strings.LastIndex(set, "-"); end > 0 && node.Annotations[ownerKindKey] == "MachineSet" {
			members[set[:end]] = append(members[set[:end]], provider.MachineOfNode(node, node.Annotations[machineKey], node.Labels[corev1.LabelTopologyZone]))
		}
	}
	if len(members) == 0 {
		return nil, fmt.Errorf("no node is in a MachineDeployment: none has the annotation %s=MachineSet", ownerKindKey)
	}
	pools := provider.PoolsOfMachines(Name, members)
	for i := range pools {
		pools[i].CanReplace = true
	}
	return pools, nil
}

// Pools names the Cluster's MachineDeployments.
func (p *Provider) Pools(ctx context.Context) ([]string, error) {
	if _, err := p.readCluster(ctx); err != nil {
		return nil, err
	}
	if err := p.verifyCluster(ctx); err != nil {
		return nil, err
	}
	all, err := list[deployment](ctx, p.client, deployments, clusterNameKey+"="+p.cluster)
	var names []string
	for _, d := range all {
		names = append(names, d.Name)
	}
	return names, err
}

// KeptDisks always fails. The infrastructure provider manages a Machine's disks, and no Cluster API
// field says whether they outlive the Machine.
func (p *Provider) KeptDisks(context.Context, string) ([]string, error) {
	return nil, provider.Refuse(provider.Invalid, "Cluster API cannot confirm that deleting a Machine keeps any of its disks")
}
