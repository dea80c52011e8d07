package safety

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/reason"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/roll/state"
	"github.com/replank/replank/internal/roll/wait"
)

// MaxAge is how old an answer from the cloud or from storage may be, and still be
// acted on.
const MaxAge = 20 * time.Second

// Stale reports whether an answer is too old to act on.
func Stale(answered, now time.Time) bool { return now.Sub(answered) > MaxAge }

// StorageKnown requires a fresh answer from every storage system, to a read that began
// after the given time. Such a read is sure to reflect whatever happened before then. Its
// age counts from when it ended, since a slow system could otherwise never be fresh enough.
func (c *Checker) StorageKnown(after time.Time) *wait.Wait {
	s := c.snap.Storage()
	switch stale := Stale(s.Answered(), c.now); {
	case s.Err != nil:
		return wait.For(reason.StorageUnreadable, "storage cannot be read").WithFailure(s.Err)
	case stale || !s.AsOf.After(after):
		w := wait.For(reason.ReadingStorage, "asking storage")
		w.StorageAfter = after
		if stale && !s.AsOf.IsZero() {
			w.Advise("Storage has not answered for over %s. The roll goes on when it does. If this lasts, check its health.", MaxAge)
		}
		return w
	}
	for _, system := range s.Systems {
		if system.Failure != "" {
			return wait.For(reason.StorageUnreadable, "%s gives no answer: %s", system.Name, system.Failure).
				Advise("Check the health of %s. Nothing is drained or deleted without its answer.", system.Name)
		}
	}
	return nil
}

// Alarms refuses while a system has a failing health check that is not ignored. It
// names them all, so that a person need not find them one run at a time.
func Alarms(system *snapshot.System, ignored []string) *wait.Wait {
	var codes, reports []string
	for _, a := range system.Alarms {
		if !slices.Contains(ignored, a.Code) && !slices.Contains(codes, a.Code) {
			codes, reports = append(codes, a.Code), append(reports, a.Code+": "+a.Message)
		}
	}
	if len(codes) == 0 {
		return nil
	}
	advice := "Fix it, or if it is harmless"
	if len(codes) > 1 {
		advice = "Fix them, or if they are harmless"
	}
	return wait.For(reason.StorageUnhealthy, "%s reports %s", system.Name, strings.Join(reports, "; and ")).
		Advise("%s, pass --ignore-health-check %s.", advice, strings.Join(codes, ","))
}

// Believable refuses an answer from the cloud that shows none of a pool's Nodes, until
// Kubernetes agrees that they are gone. Credentials for the wrong account give just such an
// answer. The two lists hold the provider ids of machines that were seen in the pool
// earlier: those that we have not deleted, and those that we are deleting.
func (c *Checker) Believable(name string, pool *snapshot.Pool, standing, deleting []string, deadAfter time.Duration) *wait.Wait {
	if c.AnyJoined(pool) {
		return nil
	}
	for _, id := range slices.Concat(standing, deleting) {
		if node := c.snap.NodeByProviderID(id); node != nil && node.Ready {
			return wait.For(reason.CloudUnreadable, "the cloud shows no pool %s with any node of this cluster, but its node %s is Ready", name, node.Name).
				Advise("Check that the credentials are for the cluster's account and region. If the pool is really gone, its nodes stop being Ready within a minute.")
		}
	}
	return c.silent(name, standing, deadAfter)
}

// AnyJoined reports whether any machine that the cloud lists in the pool has a Node.
func (c *Checker) AnyJoined(pool *snapshot.Pool) bool {
	return slices.ContainsFunc(pool.Machines, func(m provider.Machine) bool { return c.snap.NodeOf(&m) != nil })
}

// silent refuses until the Nodes with the known provider ids have all been NotReady for
// deadAfter. A moment of NotReady proves nothing, since the network fault behind a wrong
// answer from the cloud may cut off the kubelets too.
func (c *Checker) silent(name string, known []string, deadAfter time.Duration) *wait.Wait {
	for _, id := range known {
		if node := c.snap.NodeByProviderID(id); node != nil && (node.Ready || c.now.Sub(node.ReadyChanged) < deadAfter) {
			return wait.For(reason.CloudUnreadable, "the cloud shows no pool %s with any node of this cluster, but its node %s has been Ready within the last %s", name, node.Name, deadAfter).
				Advise("Check that the credentials are for the cluster's account and region. If the pool is really gone, wait, or delete its Nodes.")
		}
	}
	return nil
}

// TrulyEmpty refuses to believe that a pool has no machines if its size, or a Node with the
// pool's labels, contradicts the cloud's empty list.
func (c *Checker) TrulyEmpty(pool *snapshot.Pool, deadAfter time.Duration) *wait.Wait {
	if len(pool.Machines) > 0 {
		return nil
	}
	sized := slices.ContainsFunc(pool.Groups, func(g provider.Group) bool { return g.Size > 0 })
	if sized && pool.ProvisioningError == "" && !pool.RefillStopped {
		return wait.For(reason.CloudUnreadable, "the cloud lists no machine in pool %s, although its size is above 0", pool.Name).
			Advise("If the pool is new, wait for its machines. Otherwise check that the credentials may list them.")
	}
	var labelled []string
	for _, node := range c.labelledAs(pool) {
		labelled = append(labelled, node.ProviderID)
	}
	slices.Sort(labelled)
	return c.silent(pool.Name, labelled, deadAfter)
}

// labelledAs returns the Nodes that the cloud has labelled as members of the pool.
func (c *Checker) labelledAs(pool *snapshot.Pool) []*snapshot.Node {
	if len(pool.NodeLabels) == 0 {
		return nil
	}
	ofPool := labels.SelectorFromSet(pool.NodeLabels)
	return slices.DeleteFunc(slices.Collect(c.snap.Nodes()), func(node *snapshot.Node) bool { return !ofPool.Matches(labels.Set(node.Labels)) })
}

// MayForget says whether a machine that the cloud does not list may be taken to be
// gone, so that its Node is deleted and storage forgets it. node may be nil.
func (c *Checker) MayForget(node *snapshot.Node) *wait.Wait {
	if node == nil {
		return nil
	}
	if !node.Ready {
		// A node that is stopped in place is NotReady whether or not its machine is gone.
		if claim := c.locks.ClaimOn(node.Name); claim.InPlace() && !state.Undoable(claim.Phase) {
			return claim.Wait(node.Name)
		}
		return nil
	}
	return wait.For(reason.NodeStillReady, "the cloud does not list the machine of node %s, but the node is Ready", node.Name).
		Advise("A node whose machine is gone stops being Ready within a minute. If this one does not, find out who took its machine out of the pool.")
}
