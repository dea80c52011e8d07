package poolplan

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/pool/nodelabels"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/window"
)

const (
	// labelDelay is how long a change of labels waits for the cloud to validate the rest of the spec.
	labelDelay = 2 * time.Second
	// maxKubeletLag is how many minor versions a kubelet may trail the API server.
	maxKubeletLag = 3
)

// validateSpec finds the errors that do not depend on the cloud's state. It repeats some of the CRD's
// rules, because a preview does not pass through the API server's validation.
func (p *plan) validateSpec() *wait {
	s := p.spec
	if err := cmp.Or(nodelabels.Validate(s.Labels, s.Taints), nodelabels.ValidateSelector(s.NodeSelector), window.Validate(s.Policy.Windows)); err != nil {
		return waitf(invalid, reasonInvalidSpec, "%v", err)
	}
	switch {
	case s.NodeSelector == nil && s.Reboot != nil:
		return waitf(invalid, reasonInvalidSpec, "reboot needs a nodeSelector")
	case s.NodeSelector == nil:
	case len(s.NodeSelector) == 0:
		return waitf(invalid, reasonInvalidSpec, "nodeSelector is empty").remedyf("Name a label that the pool's nodes have.")
	case s.Goal() != v1alpha1.Goal{} || s.Size != nil || s.Autoscaled || s.Pool+s.Provider+s.Like != "" ||
		s.Outdated.Replaces() || s.DeletionPolicy == v1alpha1.PoolDelete:
		return waitf(invalid, reasonInvalidSpec, "a pool that is a nodeSelector has no cloud, so only labels, taints and reboots apply")
	default:
		return nil
	}
	switch {
	case s.Size != nil && s.Autoscaled:
		return waitf(invalid, reasonInvalidSpec, "set size or autoscaled, not both")
	case s.Size != nil && *s.Size < 0:
		return waitf(invalid, reasonInvalidSize, "size cannot be negative")
	}
	return checkProvider(p.Facts)
}

func checkProvider(f Facts) *wait {
	switch declared := f.Declared.Spec.Provider; {
	case f.Provider == "":
		return waitf(invalid, reasonNoCloud, "no node of this cluster belongs to a supported cloud").
			remedyf("Declare the pool by spec.nodeSelector. Labels, taints and reboots then work.")
	case declared != "" && declared != f.Provider:
		return waitf(invalid, reasonWrongProvider, "the pool is declared for provider %q, and this cluster's is %s", declared, f.Provider).
			remedyf("Check that this is the cluster that you meant.")
	}
	return nil
}

// validate checks the spec against the cloud's state, and accepts it if it is valid.
func (p *plan) validate() *wait {
	if w := p.yieldToOtherOwner(p.query.Pool); w != nil {
		return w
	}
	if w := p.awaitCloudState(); w != nil {
		if p.canAcceptLabelsEarly() {
			p.acceptLabels()
		}
		return w
	}
	name, w := p.locate()
	if w == nil {
		w = p.validateLive(p.live, name)
	}
	if w == nil {
		p.status.Pool, p.status.Provider = name, p.poolProvider()
		p.acceptLabels()
		p.acceptGoal()
	}
	if p.status.Pool != "" {
		p.status.Pool = name
		p.observe()
	}
	return w
}

// poolProvider returns the provider that the cloud reported. Facts.Provider is only a guess for a pool
// that does not exist at present.
func (p *plan) poolProvider() string {
	switch {
	case p.live != nil:
		return p.live.Provider
	case p.roll == nil && p.CloudState.Like != nil:
		return p.CloudState.Like.Provider
	}
	return p.status.Provider
}

// canAcceptLabelsEarly reports whether labels and taints may be applied while the cloud is slow or down.
// They may if the goal has been accepted before, and the spec is valid for the last known state of the
// pool.
func (p *plan) canAcceptLabelsEarly() bool {
	accepted := p.status.Accepted
	switch {
	case p.Now.Sub(p.ChangedAt) < labelDelay || accepted == nil || accepted.Goal == nil || *accepted.Goal != p.spec.Goal():
		return false
	case p.CloudState == nil || p.CloudState.Pool == nil:
		return true
	}
	return p.validateLive(p.CloudState.Pool, p.CloudState.Pool.Name) == nil
}

// validateLive checks the spec against the live pool or, if live is nil, against the pool to copy.
func (p *plan) validateLive(live *provider.Pool, name string) *wait {
	source := cmp.Or(live, p.CloudState.Like)
	if live == nil {
		if p.roll != nil {
			return nil
		}
		if w := p.validateCreation(name); w != nil {
			return w
		}
	}
	goal := withDefaults(p.spec.Goal(), source)
	if w := p.checkSkew(p.spec.Version); w != nil {
		return w
	}
	switch {
	case p.CloudState.GoalError != "":
		return waitf(invalid, reasonInvalidGoal, "%s", p.CloudState.GoalError)
	case source.Unsupported != "":
		return waitf(invalid, reasonUnsupported, "%s", source.Unsupported)
	case source.Uncopyable != "" && p.roll == nil && (live == nil || live.NeedsNewPool != ""):
		return waitf(invalid, reasonUnsupported, "%s", source.Uncopyable)
	case p.spec.MaxPrice != "" && goal.Capacity == v1alpha1.OnDemand:
		return waitf(invalid, reasonInvalidSpec, "maxPrice is for Spot capacity, and pool %s is on demand", name).remedyf("Set capacity to Spot.")
	case p.spec.Size == nil:
		return nil
	}

	size, zones := int(*p.spec.Size), len(source.Groups)
	switch {
	case live != nil && size == live.Size():
	case zones == 0:
		return waitf(invalid, reasonInvalidSize, "pool %s has no zone to make machines in", source.Name)
	case source.Lockstep && size%zones != 0:
		return waitf(invalid, reasonInvalidSize, "pool %s has as many machines in each of its %d zones, so it cannot have %d", name, zones, size).
			remedyf("Choose %d or %d.", size/zones*zones, (size/zones+1)*zones)
	case live != nil && live.Autoscaled && p.roll == nil:
		return waitf(invalid, reasonAutoscaled, "an autoscaler owns the size of pool %s, which is %d, and would undo a size of %d", name, live.Size(), size).
			remedyf("Declare autoscaled instead of size, or turn the autoscaler off.")
	case live == nil || size > live.Size():
		return p.checkSkew(goal.Version)
	}
	return nil
}

// checkSkew enforces Kubernetes' version skew policy. A version that is not a Kubernetes version, such as
// OpenShift's 4.x, is left for the provider to check.
func (p *plan) checkSkew(text string) *wait {
	kubelet, _ := version.ParseGeneric(text)
	server, _ := version.ParseGeneric(p.CloudState.ServerVersion)
	switch {
	case kubelet == nil || server == nil || kubelet.Major() != server.Major():
	case kubelet.Minor() > server.Minor():
		return waitf(invalid, reasonVersionSkew, "version %s is newer than the API server's %s", text, p.CloudState.ServerVersion).remedyf("Upgrade the control plane first.")
	case kubelet.Minor()+maxKubeletLag < server.Minor():
		return waitf(invalid, reasonVersionSkew, "version %s is more than %d minor versions behind the API server's %s", text, maxKubeletLag, p.CloudState.ServerVersion).
			remedyf("Choose %d.%d or later.", server.Major(), server.Minor()-maxKubeletLag)
	}
	return nil
}

// precondition waits while the cloud is creating, changing or deleting the pool.
func (p *plan) precondition() *wait {
	pool := cmp.Or(p.live, p.CloudState.Like)
	detail := ""
	if pool.Busy != "" {
		detail = ": " + pool.Busy
	}
	var w *wait
	switch {
	case pool.State == provider.PoolCreating && p.status.GrowingSince != nil && p.live != nil:
		w = waitf(working, reasonCreating, "the cloud is creating pool %s", pool.Name)
	case pool.State == provider.PoolCreating:
		w = waitf(unmet, reasonPoolCreating, "pool %s is still being created%s", pool.Name, detail)
	case pool.State == provider.PoolDeleting:
		w = waitf(unmet, reasonPoolDeleting, "pool %s is being deleted%s", pool.Name, detail)
	case !p.change.needsCloud():
		return nil
	case pool.State == provider.PoolUpdating || pool.Busy != "":
		w = waitf(unmet, reasonPoolUpdating, "the cloud is changing pool %s or its cluster%s", pool.Name, detail)
	default:
		return nil
	}
	return w.remedyf("Nothing: the update goes on when the cloud has finished.").polling()
}

// withDefaults fills the empty fields of a goal with the pool's current values.
func withDefaults(goal v1alpha1.Goal, pool *provider.Pool) v1alpha1.Goal {
	own := snapshot.StoredGoal(pool.Configured)
	if goal.Capacity == v1alpha1.OnDemand {
		own.MaxPrice = ""
	}
	return v1alpha1.Goal{
		Version: cmp.Or(goal.Version, own.Version), Image: cmp.Or(goal.Image, own.Image), Template: cmp.Or(goal.Template, own.Template),
		MachineType: cmp.Or(goal.MachineType, own.MachineType), Capacity: cmp.Or(goal.Capacity, own.Capacity), MaxPrice: cmp.Or(goal.MaxPrice, own.MaxPrice),
	}
}
