package clouds

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/aws"
	"github.com/replank/replank/internal/provider/azure/aks"
	"github.com/replank/replank/internal/provider/azure/vmss"
	"github.com/replank/replank/internal/provider/capi"
	"github.com/replank/replank/internal/provider/google"
	"github.com/replank/replank/internal/provider/ibm"
)

// A cloud is one provider's entry in the table. connect and sketch are given
// only the nodes that it owns, and at least one.
type cloud struct {
	name      string
	owns      func(*corev1.Node) bool
	connect   func(ctx context.Context, cluster *rest.Config, nodes []corev1.Node, getenv func(string) string) (provider.Provider, error)
	sketch    func(nodes []corev1.Node) ([]provider.Pool, error)
	checkName func(pool string) error
}

// table lists the providers, most specific first: a node belongs to the first
// that owns it. So Cluster API precedes every cloud, and a managed service
// precedes the groups that it is built on.
func (o Options) table() []cloud {
	return []cloud{
		{capi.Name, capi.Owns, o.Management.Connect, capi.Sketch, capi.CheckName},
		{aks.Name, aks.Owns, aks.Connect, aks.Sketch, aks.CheckName},
		{vmss.Name, vmss.Owns, vmss.Connect, vmss.Sketch, vmss.CheckName},
		{ibm.Name, ibm.Owns, ibm.Connect, ibm.Sketch, ibm.CheckName},
		{google.GKEName, google.OwnsGKE, google.ConnectGKE, google.SketchGKE, google.CheckNodePoolName},
		{google.MIGName, google.OwnsMIG, google.ConnectMIG, google.SketchMIG, google.CheckGroupName},
		{aws.EKSName, aws.OwnsEKS, aws.ConnectEKS, aws.SketchEKS, aws.CheckNodegroupName},
		{aws.ASGName, aws.OwnsASG, aws.ConnectASG, aws.SketchASG, aws.CheckGroupName},
	}
}

// CheckName refuses a name that no new pool of the provider can have.
func CheckName(providerName, pool string) error {
	for _, c := range (Options{}).table() {
		if c.name == providerName {
			return c.checkName(pool)
		}
	}
	return nil
}
