// Package karpenter makes Karpenter's disruptions wait for storage.
//
// The guard shields each of Karpenter's nodes that holds replicas. For a drifted one, this package makes a
// successor and then asks for a hold, which moves the data. The guard lifts the shield once the hold is safe, and
// Karpenter removes the node by its own rules. Nothing here deletes a node or a NodeClaim.
package karpenter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/controller/guard"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// +kubebuilder:rbac:roleName=guard,groups=karpenter.sh,resources=nodeclaims,verbs=list;create;patch
// +kubebuilder:rbac:roleName=guard,groups=karpenter.sh,resources=nodepools,verbs=list

// syncPause is the least time between two lists of the NodeClaims, while no node's standing changes.
const syncPause = 3 * time.Second

// A Remover is the guard.Remover of Karpenter.
type Remover struct {
	cluster client.Client
	api     *kubeapi.API
	now     func() time.Time

	// These describe the last Sync that succeeded.
	syncedAt time.Time
	progress map[string]progress
	wanted   []string

	// memos are kept by NodeClaim. Losing them only repeats some requests and Events.
	memos map[string]*memo
}

// progress is what Sync must answer at once when it changes.
type progress struct{ guarded, held, cleared, leaving bool }

// New returns the Remover of a cluster. The client must have no cache.
func New(cluster client.Client) *Remover {
	return &Remover{cluster: cluster, api: &kubeapi.API{Reader: cluster, Writer: cluster}, now: time.Now, memos: map[string]*memo{}}
}

// Name implements guard.Remover.
func (*Remover) Name() string { return "Karpenter" }

// Shield implements guard.Remover. Without it Karpenter takes a node that runs only DaemonSets for empty, and
// removes it with no eviction that the webhook could refuse.
func (*Remover) Shield(node *corev1.Node) string {
	if node.Labels[poolLabel] == "" {
		return ""
	}
	return doNotDisrupt
}

// Sync implements guard.Remover.
func (r *Remover) Sync(ctx context.Context, standings []guard.Standing) (wanted []string, err error) {
	standings = slices.DeleteFunc(slices.Clone(standings), func(s guard.Standing) bool { return r.Shield(s.Node) == "" })
	if len(standings) == 0 {
		return nil, nil
	}
	current := map[string]progress{}
	for _, s := range standings {
		current[s.Node.Name] = progress{guarded: s.Guarded, held: s.Hold != nil, cleared: s.Cleared, leaving: leaving(s.Node)}
	}
	if !maps.Equal(current, r.progress) || r.now().Sub(r.syncedAt) > syncPause {
		r.progress = nil
		if r.wanted, err = r.sync(ctx, standings); err == nil {
			r.syncedAt, r.progress = r.now(), current
		}
	}
	return slices.Clone(r.wanted), err
}

// A member is a Guarded node, with its NodeClaim.
type member struct {
	guard.Standing
	claim *nodeClaim
	// successor is nil until one has been made.
	successor *nodeClaim
}

func (m member) leaving() bool { return m.claim.DeletionTimestamp != nil || leaving(m.Node) }

// begun means that the node has had its turn, and keeps it.
func (m member) begun() bool { return m.Hold != nil || m.successor != nil }

func (r *Remover) sync(ctx context.Context, standings []guard.Standing) (wanted []string, err error) {
	claims, err := kubeapi.List[nodeClaim](ctx, r.api, claimKind())
	anyGuarded := slices.ContainsFunc(standings, func(s guard.Standing) bool { return s.Guarded })
	if err != nil && !kubeapi.NotInstalled(err) && (anyGuarded || !apierrors.IsForbidden(err)) {
		return nil, err
	}
	replaced, drifted := map[string]bool{}, map[string][]member{}
	var errs []error
	for _, m := range members(standings, claims) {
		switch {
		case m.leaving():
			wanted, replaced[m.claim.Name] = append(wanted, m.Node.Name), true
			errs = append(errs, r.cordon(ctx, m))
		case m.claim.is("Drifted"):
			replaced[m.claim.Name] = true
		default:
			continue
		}
		drifted[m.Node.Labels[poolLabel]] = append(drifted[m.Node.Labels[poolLabel]], m)
	}
	maps.DeleteFunc(r.memos, func(claim string, _ *memo) bool { return !replaced[claim] })
	errs = append(errs, r.releaseSuccessors(ctx, standings, claims, replaced))
	if len(drifted) == 0 {
		return nil, errors.Join(errs...)
	}
	pools, err := kubeapi.List[nodePool](ctx, r.api, poolKind())
	for _, pool := range pools {
		node, err := r.turn(ctx, &pool, drifted[pool.Name], standings)
		if errs = append(errs, err); node != "" {
			wanted = append(wanted, node)
		}
	}
	return wanted, errors.Join(append(errs, err)...)
}

func members(standings []guard.Standing, claims []nodeClaim) (all []member) {
	byProviderID, successors := map[string]*nodeClaim{}, map[string]*nodeClaim{}
	for i := range claims {
		c := &claims[i]
		byProviderID[c.Status.ProviderID], successors[c.Annotations[successorOf]] = c, c
	}
	delete(byProviderID, "")
	for _, s := range standings {
		if c := byProviderID[s.Node.Spec.ProviderID]; s.Guarded && c != nil {
			all = append(all, member{Standing: s, claim: c, successor: successors[c.Name]})
		}
	}
	return all
}

// turn returns the one drifted node of a pool whose data is to move now, or "".
func (r *Remover) turn(ctx context.Context, pool *nodePool, drifted []member, standings []guard.Standing) (string, error) {
	slices.SortFunc(drifted, func(a, b member) int {
		return cmp.Or(trueFirst(a.Hold != nil, b.Hold != nil), trueFirst(a.begun(), b.begun()),
			a.claim.CreationTimestamp.Compare(b.claim.CreationTimestamp.Time), cmp.Compare(a.claim.Name, b.claim.Name))
	})
	someLeave := slices.ContainsFunc(drifted, member.leaving)
	for _, m := range drifted {
		if m.leaving() || (someLeave && !m.begun()) {
			continue
		}
		refusal, err := r.refusal(ctx, pool, m, standings)
		if err != nil {
			return "", err
		}
		if refusal != "" {
			r.explain(ctx, m, "Karpenter would not remove it now: "+refusal)
			continue
		}
		if ready, err := r.awaitSuccessor(ctx, pool, m); !ready {
			return "", err
		}
		return m.Node.Name, nil
	}
	return "", nil
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// cordon cordons a node that Karpenter is deleting, once storage can do without it. Karpenter only taints, and
// Longhorn keeps the PodDisruptionBudget of its instance manager until it sees a cordon. A deletion cannot be taken
// back, so the cordon is never left behind.
func (r *Remover) cordon(ctx context.Context, m member) error {
	if !m.Cleared || m.Node.DeletionTimestamp == nil || m.Node.Spec.Unschedulable {
		return nil
	}
	patch := map[string]any{"metadata": map[string]any{"uid": m.Node.UID}, "spec": map[string]any{"unschedulable": true}}
	if err := r.api.Patch(ctx, nodeKind(), client.ObjectKeyFromObject(m.Node), patch); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cordon node %s: %w", m.Node.Name, err)
	}
	return nil
}
