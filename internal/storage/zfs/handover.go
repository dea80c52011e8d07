package zfs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/check"
	"github.com/replank/replank/internal/kube/expression"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// attachTimeout is how long the disks may take to appear after the attach Job has succeeded. The Job
// then runs again, so a person only has to fix the Job.
const attachTimeout = 30 * time.Second

// Evacuate implements storage.Driver. It tells a drained node's agent to export its pools.
func (d *Driver) Evacuate(ctx context.Context, node storage.Node) error {
	if !node.Drained {
		return nil
	}
	c, err := d.forWrites.Fresh(ctx, d.load)
	if err != nil {
		return err
	}
	pools := c.on(node.Name)
	cloud := d.readKeptDisks(ctx, pools, nil)[node.Name]
	for _, p := range pools {
		if (p.handover != nil && p.handover.Step != v1alpha1.ZFSHandoverReturn) || d.handoverBlocker(p, cloud) != nil {
			continue
		}
		h := &v1alpha1.ZFSHandover{Step: v1alpha1.ZFSHandoverExport, From: node.Name, Machine: node.Machine, Zone: p.zone(), NodeID: p.nodeID()}
		if len(p.volumes) == 0 && h.NodeID == node.Name {
			// An id equal to the node's name is the default that every node gets, so it need not be
			// moved.
			h.NodeID = ""
		}
		if err := d.storeHandover(ctx, p, h); err != nil {
			return err
		}
	}
	return nil
}

// on returns copies of a node's pools, whose handovers the caller may change although the read is shared.
func (c *cluster) on(node string) (pools []*pool) {
	for _, p := range c.pools {
		if p.nodeName == node {
			own := *p
			if p.handover != nil {
				own.handover = new(*p.handover)
			}
			pools = append(pools, &own)
		}
	}
	return pools
}

// Restore implements storage.Driver. It tells the node's agent to import its pools again.
func (d *Driver) Restore(ctx context.Context, node storage.Node) error {
	c, err := d.forWrites.Fresh(ctx, d.load)
	if err != nil {
		return err
	}
	for _, p := range c.on(node.Name) {
		switch h := p.handover; {
		case h == nil || h.Machine != node.Machine:
		case !kubeapi.NodeReady(p.node) || (h.Step == v1alpha1.ZFSHandoverReturn && p.importedOn(node.Name)):
			// End the handover. If the node is down, its agent imports the pool by itself when it
			// returns.
			err = errors.Join(err, d.storeHandover(ctx, p, nil))
		case h.Step != v1alpha1.ZFSHandoverReturn:
			h.Step = v1alpha1.ZFSHandoverReturn
			err = errors.Join(err, d.storeHandover(ctx, p, h))
		}
	}
	return err
}

// Forget implements storage.Driver. It takes the next step in handing the machine's exported pools over
// to its successor, and marks its other pools as lost.
func (d *Driver) Forget(ctx context.Context, node storage.Node) error {
	c, err := d.forWrites.Fresh(ctx, d.load)
	if err != nil {
		return err
	}
	var handedOver []*pool
	for _, p := range c.on(node.Name) {
		if p.handover != nil && p.handover.Machine == node.Machine {
			handedOver = append(handedOver, p)
		} else if p.handover == nil && p.node == nil {
			err = errors.Join(err, d.markLost(ctx, p))
		}
	}
	if err != nil || len(handedOver) == 0 || node.Successor.Name == "" {
		return err
	}
	to, id := node.Successor, ""
	for _, p := range handedOver {
		id = max(id, p.handover.NodeID)
	}
	if err := c.checkNodeIDFree(to.Name, id); err != nil {
		return err
	}
	arrived := true
	for _, p := range handedOver {
		if p.handover.To != to.Name || !p.readyOnSuccessor() {
			arrived, err = false, errors.Join(err, d.advanceHandover(ctx, p, to))
		}
	}
	if !arrived {
		return err
	}
	// Move the node id last, so that no pod is scheduled before its volume is available.
	if err := d.moveNodeID(ctx, c.nodes[to.Name], id); err != nil {
		return err
	}
	for _, p := range handedOver {
		err = errors.Join(err, d.storeHandover(ctx, p, nil))
	}
	return err
}

func (p *pool) readyOnSuccessor() bool {
	return p.handover.Step == v1alpha1.ZFSHandoverImport && p.importedOn(p.handover.To) && p.ready()
}

// awaitsDisks reports whether the successor's agent owns the pool and cannot find its disks. The agent
// reports that as Exported, or as Lost if the pool was never exported.
func (p *pool) awaitsDisks() bool {
	return p.handover.Step == v1alpha1.ZFSHandoverImport && p.Status.Node == p.handover.To &&
		(p.Status.Phase == v1alpha1.ZFSExported || p.Status.Phase == v1alpha1.ZFSLost)
}

func (d *Driver) advanceHandover(ctx context.Context, p *pool, to storage.Successor) error {
	h := p.handover
	if h.To != to.Name {
		h.Step, h.To, h.AttachedAt = v1alpha1.ZFSHandoverExport, to.Name, nil
		if err := d.storeHandover(ctx, p, h); err != nil {
			return err
		}
	}
	if (!p.released() && !p.awaitsDisks()) || (h.AttachedAt != nil && d.now().Sub(h.AttachedAt.Time) < attachTimeout) {
		return nil
	}
	if err := d.attach(ctx, p, to); err != nil {
		return err
	}
	h.Step, h.AttachedAt = v1alpha1.ZFSHandoverImport, &metav1.Time{Time: d.now()}
	return d.storeHandover(ctx, p, h)
}

// attach starts the user's attach Job, or checks its progress. It returns nil once the Job has
// succeeded.
func (d *Driver) attach(ctx context.Context, p *pool, to storage.Successor) error {
	live, err := d.liveClient()
	if err != nil {
		return err
	}
	if p.Spec.Attach == nil {
		return fmt.Errorf("ZFSPool %s no longer has an attach Job", p.Name)
	}
	job := p.Spec.Attach.DeepCopy()
	var ids []string
	for _, device := range p.Spec.Devices() {
		if id := string(p.Spec.DiskIDs[device]); id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	job.Command = append(job.Command, ids...)
	sum := sha256.Sum256([]byte(string(p.UID) + to.Machine))
	return check.NewTaskRunner(live).Check(ctx, v1alpha1.Check{Job: job},
		expression.Subject{Pool: p.Name, Zone: p.handover.Zone, Node: to.Name, Machine: to.Machine, Moment: "Attach"},
		fmt.Sprintf("replank-attach-%x", sum[:6]),
		metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion().String(), Kind: poolKind().Kind, Name: p.Name, UID: p.UID})
}

func (d *Driver) liveClient() (client.Client, error) {
	if live, ok := d.api.Writer.(client.Client); ok {
		return live, nil
	}
	return nil, kubeapi.ErrOffline
}

// patchMetadata sends a merge patch of a ZFSPool's metadata, in which nil removes a key.
func (d *Driver) patchMetadata(ctx context.Context, p *pool, metadata map[string]any) error {
	return d.api.Patch(ctx, poolKind(), client.ObjectKey{Name: p.Name}, map[string]any{"metadata": metadata})
}

// storeHandover writes a pool's handover annotation, or removes it if h is nil. Before a successor is
// chosen, and at the end, the decision rests on the status, so the patch fails if the object has
// changed.
func (d *Driver) storeHandover(ctx context.Context, p *pool, h *v1alpha1.ZFSHandover) error {
	text, err := kubeapi.AnnotationValue(h)
	if err != nil {
		return err
	}
	annotations := map[string]any{v1alpha1.ZFSHandoverAnnotation: text}
	metadata := map[string]any{"annotations": annotations}
	if h == nil || h.To == "" {
		metadata["resourceVersion"] = p.ResourceVersion
	}
	if h != nil && h.Step == v1alpha1.ZFSHandoverImport {
		annotations[v1alpha1.ZFSNodeAnnotation] = h.To
	}
	return d.patchMetadata(ctx, p, metadata)
}

// markLost stands in for the agent of a deleted machine. It removes the finalizer, so that the ZFSPool
// can be deleted, and sets the phase to Lost.
func (d *Driver) markLost(ctx context.Context, p *pool) error {
	live, err := d.liveClient()
	if err != nil {
		return err
	}
	lost := p.DeepCopy()
	message := fmt.Sprintf("the machine of node %s is gone, and the pool was not carried. If its disks are left, move it by hand. If not, delete this ZFSPool.", p.nodeName)
	lost.Status.Phase, lost.Status.Health, lost.Status.Capacity = v1alpha1.ZFSLost, "UNKNOWN", nil
	for _, c := range []metav1.Condition{
		{Type: v1alpha1.ZFSReady, Status: metav1.ConditionFalse, Reason: v1alpha1.ZFSPoolLost},
		{Type: v1alpha1.ZFSStalled, Status: metav1.ConditionTrue, Reason: v1alpha1.ZFSPoolLost},
		{Type: v1alpha1.ZFSPoolLost, Status: metav1.ConditionTrue, Reason: string(reasonMachineDeleted)},
	} {
		c.Message, c.ObservedGeneration = message, p.Generation
		meta.SetStatusCondition(&lost.Status.Conditions, c)
	}
	if controllerutil.RemoveFinalizer(lost, v1alpha1.ZFSPoolFinalizer) {
		// The patch changes the resourceVersion, so the status is written by the next call.
		return d.patchMetadata(ctx, p, map[string]any{"resourceVersion": p.ResourceVersion, "finalizers": lost.Finalizers})
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(lost)
	if err != nil {
		return err
	}
	return live.Status().Update(ctx, &unstructured.Unstructured{Object: fields})
}
