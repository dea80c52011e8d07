package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/access"
	"github.com/replank/replank/internal/kube/install"
	"github.com/replank/replank/internal/provider/clouds"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/systems"
)

// AuthorizeRoll checks that the user may carry out a plan, and returns the CRDs that have to be
// installed first. While another process holds the Lease, the permission to create and change a
// NodeRoll is enough. Otherwise this process must be able to run the controller.
func (s *Session) AuthorizeRoll(ctx context.Context, plan Plan) ([]install.CRD, error) {
	crds, err := s.neededCRDs(ctx, install.ProbeRolls)
	if err != nil {
		return nil, err
	}
	if err := s.checkAction(ctx, plan.Spec.InPlace, plan.firstNode()); err != nil {
		return nil, err
	}
	needs := append(rollNeeds(plan.Spec, plan.Systems), installNeeds(crds)...)
	switch err := s.checkAccess(ctx, needs, plan.cloud, plan.Spec.Migration != nil); {
	case err == nil:
		s.controllerCloud = &plan.cloud
		return crds, nil
	case !s.leaseHeld(ctx):
		return nil, err
	}
	return crds, access.Check(ctx, s.API, append(access.ForFollowing(leaseKey()), installNeeds(crds)...))
}

// AuthorizeResume checks that an existing roll can go on: either another process holds the Lease, or
// this one can run the controller. So a user needs no cloud credentials while an operator runs.
// aborting means that the roll is only to be undone.
func (s *Session) AuthorizeResume(ctx context.Context, spec v1alpha1.NodeRollSpec, aborting bool) error {
	if !aborting {
		if err := s.checkAction(ctx, spec.InPlace, ""); err != nil {
			return err
		}
	}
	if s.controllerCloud != nil || s.leaseHeld(ctx) {
		return ctx.Err()
	}
	return s.prepareRollController(ctx, spec, aborting)
}

// AuthorizeApply checks that the user may apply the objects and, if wait is set, that some process can
// run their controller. It changes nothing, and returns the CRDs that have to be installed first.
func (s *Session) AuthorizeApply(ctx context.Context, wait bool, objects ...ctrlclient.Object) ([]install.CRD, error) {
	targets, err := s.targets(ctx, objects)
	if err != nil {
		return nil, err
	}
	crds, err := s.neededCRDs(ctx, install.Probe)
	if err != nil {
		return nil, err
	}
	if err := access.Check(ctx, s.API, append(watchNeeds(targets), installNeeds(crds)...)); err != nil {
		return nil, err
	}
	if !wait || scopeOf(targets) == nil || s.leaseHeld(ctx) {
		return crds, nil
	}
	return crds, s.prepareApplyController(ctx, targets)
}

// InstallCRDs installs or upgrades every CRD that needs it. It returns all the CRDs, each with the state
// in which it was found.
func (s *Session) InstallCRDs(ctx context.Context) ([]install.CRD, error) {
	crds, err := install.Check(ctx, s.API)
	if err != nil {
		return nil, err
	}
	if err := access.Check(ctx, s.API, installNeeds(crds)); err != nil {
		return nil, err
	}
	return crds, install.Apply(ctx, s.API, crds)
}

func (s *Session) leaseHeld(ctx context.Context) bool {
	return s.Rolls.Lease(ctx).Holder(time.Now()) != ""
}

func (s *Session) checkAccess(ctx context.Context, needs []access.Permission, cloud clouds.Cloud, migration bool) error {
	if err := access.Check(ctx, s.API, needs); err != nil {
		return err
	}
	return cloud.CheckPermissions(ctx, migration)
}

// prepareRollController sets controllerCloud if this process can run the controller for an existing roll.
func (s *Session) prepareRollController(ctx context.Context, spec v1alpha1.NodeRollSpec, aborting bool) error {
	cloud, err := s.cloudFor(ctx, spec)
	if err != nil {
		return err
	}
	// If storage does not answer, the roll will wait for it and say so.
	status, _ := s.readStorage(ctx, cloud, nil)
	if err := s.checkAccess(ctx, rollNeeds(v1alpha1.NodeRollSpec{InPlace: spec.InPlace}, status), cloud, false); err != nil {
		return err
	}
	// An abort seldom needs the newer fields, so it does not wait for an administrator to upgrade the
	// CRDs. If it does need one, that write is refused, and the controller stops and says so.
	if err := s.upgradeRollCRDs(ctx); err != nil && (!aborting || !errors.Is(err, install.ErrOlder)) {
		return err
	}
	s.controllerCloud = &cloud
	return nil
}

// upgradeRollCRDs upgrades the CRDs of a roll that an earlier release started. The API server would
// otherwise refuse whatever this controller stores in newer fields.
func (s *Session) upgradeRollCRDs(ctx context.Context) error {
	crds, err := s.neededCRDs(ctx, install.ProbeRolls)
	if err != nil {
		return err
	}
	crds = slices.DeleteFunc(crds, func(crd install.CRD) bool { return crd.State != install.Older || !crd.StoresRolls() })
	if err = install.Apply(ctx, s.API, crds); apierrors.IsForbidden(err) {
		return fmt.Errorf("%w, and you may not upgrade them. Have an administrator of the cluster run `replank install --crds`", install.ErrOlder)
	}
	return err
}

// prepareApplyController sets controllerCloud if this process can run the controller for the targets.
func (s *Session) prepareApplyController(ctx context.Context, targets []target) error {
	cloud, err := s.cloudOf(ctx, targets)
	if err != nil {
		return err
	}
	var status storage.Status
	if slices.ContainsFunc(targets, target.needsCloud) {
		// If storage does not answer, a roll will wait for it and say so.
		status, _ = s.readStorage(ctx, cloud, nil)
	}
	needs := rollNeeds(v1alpha1.NodeRollSpec{}, status)
	for _, t := range targets {
		more, err := t.controllerNeeds()
		if err != nil {
			return err
		}
		for _, need := range more {
			if !slices.ContainsFunc(needs, func(n access.Permission) bool { return n.String() == need.String() && n.Name == need.Name }) {
				needs = append(needs, need)
			}
		}
	}
	if err := s.checkAccess(ctx, needs, cloud, false); err != nil {
		return err
	}
	s.controllerCloud = &cloud
	return nil
}

// neededCRDs returns the CRDs that are missing or older than this program's. A user who may not read
// CRDs cannot install them either, and gets none. In that case probe fails if the installed ones are older.
func (s *Session) neededCRDs(ctx context.Context, probe func(context.Context, ctrlclient.Client) error) ([]install.CRD, error) {
	crds, err := install.Check(ctx, s.API)
	if apierrors.IsForbidden(err) {
		err = probe(ctx, s.API)
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(crds, func(crd install.CRD) bool { return !crd.Needed() }), nil
}

// rollNeeds returns the permissions to run a roll's controller on a cluster with the given storage systems.
func rollNeeds(spec v1alpha1.NodeRollSpec, status storage.Status) []access.Permission {
	needs := access.ForRoll(leaseKey(), spec.Policy)
	if inPlace := spec.InPlace; inPlace != nil {
		// An in-place roll deletes no Node.
		at := slices.IndexFunc(needs, func(need access.Permission) bool { return need.Resource == "nodes" })
		needs[at].Verbs = slices.DeleteFunc(needs[at].Verbs, func(verb string) bool { return verb == "delete" })
		if inPlace.RunsPods() {
			needs = append(needs, access.ForNodePods(inPlace.Namespace))
		}
		if inPlace.Hold != nil {
			needs = append(needs, access.ForHolds(true)...)
		}
	}
	if spec.KeepsDisks() {
		needs = append(needs, systems.StopPermissions(status.Reports)...)
	}
	return append(needs, systems.Permissions(status.Reports)...)
}

func installNeeds(crds []install.CRD) (needs []access.Permission) {
	for _, crd := range crds {
		needs = append(needs, access.ForCRD(crd.Name, crd.State == install.Missing))
	}
	return needs
}

// watchNeeds returns the permissions to wait for the targets. The permission to write a target is
// checked by its dry run instead.
func watchNeeds(targets []target) (needs []access.Permission) {
	for _, kind := range watchedKinds(targets) {
		needs = append(needs, access.Permission{Group: v1alpha1.Group, Resource: resourceOf(kind), Verbs: []string{"list", "watch"}})
	}
	if slices.ContainsFunc(targets, target.needsCloud) {
		needs = append(needs,
			access.Permission{Group: v1alpha1.Group, Resource: "noderolls", Verbs: []string{"get", "list", "watch", "patch"}},
			access.Permission{Group: v1alpha1.Group, Resource: "nodereplacements", Verbs: []string{"list", "watch"}})
	}
	return needs
}

// controllerNeeds returns the permissions that the controller needs for this target in particular.
func (t target) controllerNeeds() ([]access.Permission, error) {
	status := func(verb string) access.Permission {
		return access.Permission{Group: v1alpha1.Group, Resource: resourceOf(t.GetKind()), Subresource: "status", Verbs: []string{verb}}
	}
	switch t.GetKind() {
	case workerPool:
		pool, err := typed[v1alpha1.WorkerPool](t.Unstructured)
		return append(access.ForRoll(leaseKey(), pool.Spec.Policy), status("update")), err
	case clusterAddon:
		addon, err := typed[v1alpha1.ClusterAddon](t.Unstructured)
		account := addon.Spec.ServiceAccount
		return []access.Permission{status("patch"), {Resource: "serviceaccounts", Namespace: account.Namespace, Name: account.Name, Verbs: []string{"impersonate"}}}, err
	}
	return nil, nil
}
