package zfspool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/zfspool/zfs"
)

// ownerProperty is a ZFS property that holds the UID of the ZFSPool that created a pool. It is set by
// zpool create itself, so it identifies the pool even if the agent dies before it stores the GUID.
const ownerProperty = "replank.dev:owner"

func (p *pass) guid() string { return cmp.Or(p.status.GUID, p.pool.Spec.GUID) }

// findImported checks whether the pool is imported on this host, and records the result.
func (p *pass) findImported(ctx context.Context) error {
	pools, err := p.host.Imported(ctx)
	if err != nil {
		return err
	}
	// The Node was read first, so its boot id is never newer than what ZFS has just said.
	p.status.ObservedAt, p.status.BootID = &metav1.Time{Time: p.now()}, p.ownNode.Status.NodeInfo.BootID
	name := p.pool.Spec.PoolName
	if actual, imported := pools[p.guid()]; imported && actual != name {
		return p.nameMismatch(actual)
	}
	for guid := range pools {
		if pools[guid] != name {
			continue
		}
		switch ours, err := p.matchesPool(ctx, guid); {
		case err != nil:
			return err
		case ours:
			if p.status.GUID, p.imported = guid, true; p.status.Phase != v1alpha1.ZFSImported {
				p.status.Phase = v1alpha1.ZFSImporting
			}
		case p.status.Phase != v1alpha1.ZFSExported && p.pool.DeletionTimestamp == nil:
			return stalled(reasonNameTaken, fmt.Sprintf("node %s has another pool named %s", p.node, name), fmt.Sprintf("To manage that one, declare a ZFSPool with guid: %q.", guid))
		}
	}
	return nil
}

func (p *pass) nameMismatch(actual string) error {
	return stalled(reasonNameMismatch, fmt.Sprintf("the pool with GUID %s is named %s, and not %s", p.guid(), actual, p.pool.Spec.PoolName), "Declare it under its own name.")
}

func (p *pass) matchesPool(ctx context.Context, guid string) (bool, error) {
	switch {
	case p.status.GUID != "":
		return guid == p.status.GUID, nil
	case p.pool.Spec.GUID != "" && guid != p.pool.Spec.GUID:
		return false, nil
	case p.pool.Spec.GUID != "":
		return true, p.checkNotManaged(ctx, guid)
	}
	properties, err := p.host.Overrides(ctx, p.pool.Spec.PoolName, ownerProperty)
	return slices.ContainsFunc(properties, func(property zfs.Property) bool {
		return property.Dataset == p.pool.Spec.PoolName && property.Value == string(p.pool.UID)
	}), err
}

// importOrCreate imports the pool, or creates it if it has never existed.
func (p *pass) importOrCreate(ctx context.Context) error {
	if p.imported {
		return p.finishImport(ctx)
	}
	p.markNotImported(cmp.Or(p.status.Phase, v1alpha1.ZFSPending))
	found, err := p.findImportable(ctx)
	switch {
	case err != nil:
		return err
	case p.guid() == "" && found == nil:
		return p.create(ctx)
	case found == nil:
		return p.recordMissing("none of its disks is on node "+p.node, startAfresh)
	case !found.WorthImporting():
		return p.recordUnusable(*found)
	case found.Name != p.pool.Spec.PoolName:
		return p.nameMismatch(found.Name)
	}
	return p.importPool(ctx, found.GUID)
}

// finishImport mounts the filesystems that an interrupted import left unmounted.
func (p *pass) finishImport(ctx context.Context) error {
	if p.stored.Phase != v1alpha1.ZFSImporting {
		return nil
	}
	if err := p.host.MountAll(ctx, p.pool.Spec.PoolName); err != nil {
		p.recordOperation(opImport, err, "")
		return fmt.Errorf("finish the import: %w. To leave a filesystem unmounted, set its canmount to noauto", err)
	}
	return nil
}

// searchPaths returns the device paths where the pool's disks may be. It includes those in the status,
// because the spec no longer names a disk that is being replaced.
func (p *pass) searchPaths() []string {
	paths := p.pool.Spec.Devices()
	for _, device := range p.status.Devices {
		paths = append(paths, device.Path)
	}
	return paths
}

// findImportable returns the pool if `zpool import` lists it, and nil otherwise.
func (p *pass) findImportable(ctx context.Context) (*zfs.Pool, error) {
	pools, err := p.host.Importable(ctx, p.searchPaths())
	at := slices.IndexFunc(pools, func(pool zfs.Pool) bool {
		if p.guid() != "" {
			return pool.GUID == p.guid()
		}
		// The agent and its node may have died after creating the pool and before storing its GUID. The
		// disks were blank before that, so a pool with this name and layout must be the one that it
		// created.
		l := p.diffLayout(pool)
		return p.status.Phase == v1alpha1.ZFSCreating && pool.Name == p.pool.Spec.PoolName && pool.Usable() &&
			len(l.changes)+len(l.conflicts) == 0 && len(pool.Devices()) == len(p.pool.Spec.Devices())
	})
	if at < 0 {
		return nil, err
	}
	return &pools[at], nil
}

// recordUnusable handles a pool of which too few disks were found.
func (p *pass) recordUnusable(found zfs.Pool) error {
	var missing []string
	for _, device := range found.Devices() {
		if device.State != zfs.Online {
			missing = append(missing, device.Name+" is "+device.State)
		}
	}
	why := "ZFS finds it " + found.State + ": " + cmp.Or(strings.Join(missing, ", "), found.Status, "too few of its disks are usable")
	if !found.LacksOnlyLog() {
		return p.recordMissing(why, startAfresh)
	}
	command, err := p.host.ImportWithoutLogCommand(found.GUID, p.searchPaths())
	if err != nil {
		return err
	}
	return p.recordMissing(why, fmt.Sprintf("Only its log is missing. To give up the last few seconds of writes and keep the rest, "+
		"make sure that no other machine has the pool imported, and run `%s` on node %s.", command, p.node))
}

// startAfresh is the way out for a pool whose data disks do not return.
const startAfresh = "To start afresh, delete this ZFSPool and declare it again."

// recordMissing handles a search that succeeded and found no importable pool. It marks the pool as lost
// unless the pool is being adopted, or is exported and waiting for its disks.
func (p *pass) recordMissing(why, wayOut string) error {
	switch {
	case p.status.GUID == "":
		return stalled(reasonPoolNotFound, fmt.Sprintf("the pool with GUID %s cannot be adopted: %s", p.guid(), why), "")
	case p.status.Phase == v1alpha1.ZFSExported:
		p.requeueSoon = true
		return waiting(reasonAwaitingDisks, "the pool is exported, and "+why, "Attach its disks there.")
	}
	err := stalled(reasonPoolLost, "the pool cannot be imported: "+why, "It is imported as soon as its disks return. "+wayOut)
	p.status.Phase = v1alpha1.ZFSLost
	p.setProblem(v1alpha1.ZFSPoolLost, true, reasonDisksMissing, err.Error())
	return err
}

func (p *pass) importPool(ctx context.Context, guid string) error {
	if p.status.GUID == "" {
		if err := p.checkNotManaged(ctx, guid); err != nil {
			return err
		}
	}
	force, err := p.mayForce(ctx)
	if err != nil {
		return err
	}
	if p.leftByAnotherMachine() && !force {
		return p.notExportedError(p.node)
	}
	p.status.GUID = guid
	p.clearProblems(v1alpha1.ZFSPoolLost)
	if err := p.storePhase(ctx, v1alpha1.ZFSImporting); err != nil {
		return err
	}
	err = p.host.Import(ctx, guid, p.searchPaths(), false)
	if zfs.InUseElsewhere(err) && (force || p.refusedAfterOwnReboot(err)) {
		why := "this machine had the pool before it restarted, under another host id"
		if force {
			why = "the annotation " + v1alpha1.ZFSForceImportAnnotation + " allows"
		}
		p.event(corev1.EventTypeWarning, reasonForcingImport, "forcing the import, as "+why)
		err = p.host.Import(ctx, guid, p.searchPaths(), true)
	}
	p.recordOperation(opImport, err, "imported the pool with GUID "+guid+" on node "+p.node)
	switch {
	case zfs.InUseElsewhere(err):
		return p.notExportedError(p.node)
	case err != nil:
		return waiting(opImport.failed, err.Error(), "")
	}
	p.imported = true
	return nil
}

// create creates the pool. It never wipes the disks after a failure, because existing data on them may
// be what caused the failure.
func (p *pass) create(ctx context.Context) error {
	if err := p.checkBlank(ctx, p.pool.Spec.Devices()); err != nil {
		p.recordOperation(opCreate, err, "")
		if errors.Is(err, zfs.ErrNotBlank) {
			return stalled(reasonDiskNotBlank, err.Error(), "To adopt a pool, give its guid in the spec. To give up what a disk holds, zero both its ends.")
		}
		return waiting(reasonDiskUnusable, err.Error(), "")
	}
	if err := p.storePhase(ctx, v1alpha1.ZFSCreating); err != nil {
		return err
	}
	err := p.host.Create(ctx, p.pool.Spec.PoolName, desiredGroups(&p.pool.Spec), ownerProperty, string(p.pool.UID))
	if p.recordOperation(opCreate, err, "created pool "+p.pool.Spec.PoolName+" on node "+p.node); err != nil {
		return waiting(opCreate.failed, err.Error(), "")
	}
	if err := p.findImported(ctx); err != nil || p.imported {
		return err
	}
	return errors.New("zpool list does not show the pool that was just created")
}

func (p *pass) checkBlank(ctx context.Context, devices []string) error {
	var errs []error
	for _, device := range devices {
		errs = append(errs, p.host.CheckBlank(ctx, device))
	}
	return errors.Join(errs...)
}
