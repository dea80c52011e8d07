// Package etcd reports on the control plane's own datastore, so that the rules for storage also keep its
// quorum. It changes nothing, and has members only on control-plane nodes.
package etcd

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list
// +kubebuilder:rbac:groups="",resources=pods,verbs=list

// Name is the driver's name.
const Name = "etcd"

type driver struct {
	storage.ReadOnly
	api *kubeapi.API
	// roles are the labels of the control plane that some node has.
	roles []string
}

// Discover returns a driver if any Node belongs to the control plane. On a managed cluster none does, and
// every list is empty and comes from the API server's cache.
func Discover(ctx context.Context, api *kubeapi.API) ([]storage.Driver, error) {
	cached := func() client.ListOption { return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}} }
	d := &driver{api: api}
	for _, role := range []string{controlPlaneRole, rkeControlPlaneRole, etcdRole} {
		nodes, err := listNodes(ctx, api, role, cached())
		if err != nil {
			return nil, err
		}
		if len(nodes) > 0 {
			d.roles = append(d.roles, role)
		}
	}
	if len(d.roles) > 0 {
		return []storage.Driver{d}, nil
	}
	// A node that only its static pod shows to be in the control plane is never stopped without a report. So
	// an error here is safe to ignore, and must not hold up work on other nodes.
	if pods, _ := listStaticPods(ctx, api, cached()); len(pods) > 0 {
		return []storage.Driver{d}, nil
	}
	return nil, nil
}

// Name implements storage.Driver.
func (*driver) Name() string { return Name }

// Read implements storage.Driver. An error would stop every roll, even one of workers. So it fails only if
// it cannot read Nodes, without which no roll can go on. Any other failure is in the report.
func (d *driver) Read(ctx context.Context, stopping []string) (storage.Report, error) {
	c, err := d.load(ctx)
	if err != nil {
		return storage.Report{}, err
	}
	q := c.quorum()
	var refusal string
	stops := func(m member) bool { return slices.Contains(stopping, m.node) }
	if d.api.Exec != nil && len(q.members) > 1 && q.whole() && slices.ContainsFunc(q.members, stops) {
		refusal = q.confirm(ctx, d.api.Exec, stopping)
	}
	report := c.report(q)
	report.StopRefusal = refusal
	return report, nil
}
