// Package drive takes a roll from its plan to its end, for the command line and
// the Terraform provider alike. It runs the controller whenever nobody else
// does, and displays nothing.
package drive

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/access"
	"github.com/replank/replank/internal/cluster"
	"github.com/replank/replank/internal/install"
	"github.com/replank/replank/internal/provider/clouds"
	"github.com/replank/replank/internal/remedy"
)

// A Driver works on one cluster, one roll at a time.
type Driver struct {
	Cluster      *cluster.Cluster
	CloudOptions clouds.Options
	Getenv       func(string) string
	// Identity names this process as the holder of the Lease.
	Identity      string
	LeaseDuration time.Duration
	Logger        logr.Logger
	// Source is whom a plan's remedies are worded for.
	Source remedy.Source

	// cloud is set once this process has all that it needs to run the controller.
	cloud *clouds.Cloud
}

// PrepareIfAlone fails, before anything is changed, if nobody else runs the
// controller and this process cannot. Beside an operator, a person needs no
// cloud credentials.
func (d *Driver) PrepareIfAlone(ctx context.Context) error {
	if d.cloud != nil || d.Cluster.Rolls.Lease(ctx).Holder(time.Now()) != "" {
		return ctx.Err()
	}
	return d.prepare(ctx)
}

func (d *Driver) prepare(ctx context.Context) error {
	cloud, err := d.Cluster.DiscoverCloud(ctx, d.CloudOptions, d.Getenv)
	if err != nil {
		return err
	}
	// Storage that does not answer is for the roll to wait for and explain.
	systems, _ := d.Cluster.SurveyStorage(ctx, cloud)
	if err := access.Check(ctx, d.Cluster.API, access.Roll(cluster.LeaseKey(), systems.Reports, v1alpha1.RollPolicy{})); err != nil {
		return err
	}
	if err := access.CheckCloud(ctx, cloud, false); err != nil {
		return err
	}
	if err := d.upgradeJournals(ctx); err != nil {
		return err
	}
	d.cloud = &cloud
	return nil
}

// upgradeJournals brings the CRDs of a roll that an earlier release began up to
// date. The API server would drop whatever this controller stores in newer fields.
func (d *Driver) upgradeJournals(ctx context.Context) error {
	crds, err := install.Check(ctx, d.Cluster.API)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	crds = slices.DeleteFunc(crds, func(crd install.CRD) bool {
		kind := crd.Ours.Spec.Names.Kind
		return crd.State != install.Older || (kind != "NodeRoll" && kind != "NodeReplacement")
	})
	if err := install.Apply(ctx, d.Cluster.API, crds); err != nil {
		return fmt.Errorf("the CRDs are older than this program, and `replank install --crds` upgrades them: %w", err)
	}
	return nil
}
