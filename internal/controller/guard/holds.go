package guard

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/state"
)

const (
	// askedAnnotation on a hold is when its drainer last tried an eviction. Either replica may write it.
	askedAnnotation = v1alpha1.Group + "/asked-at"
	// nodeUIDAnnotation on a hold tells its Node from a later one of the same name.
	nodeUIDAnnotation = v1alpha1.Group + "/node-uid"
)

// holds opens, renews and ends the guard's NodeHolds.
type holds struct {
	writer client.Client
	opts   Options
	log    logr.Logger
}

// holdName is the same on every replica, so that a node never gets two holds.
func holdName(node string) string {
	if name := "guard-" + node; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return "guard-" + state.Fingerprint(node)
}

func (h *holds) open(ctx context.Context, node *corev1.Node, drainer string, removal bool) error {
	purpose := "a reboot"
	if removal {
		purpose = "its removal"
	}
	drainer = fmt.Sprintf("%.400s", drainer)
	hold := &v1alpha1.NodeHold{
		ObjectMeta: metav1.ObjectMeta{
			Name: holdName(node.Name), Labels: map[string]string{v1alpha1.GuardLabel: "true"},
			Annotations: map[string]string{nodeUIDAnnotation: string(node.UID), askedAnnotation: time.Now().UTC().Format(time.RFC3339)},
		},
		Spec: v1alpha1.NodeHoldSpec{
			Node: node.Name, Remove: removal, Drainer: drainer, Reason: drainer + " drains the node for " + purpose, Policy: *h.opts.Policy.DeepCopy(),
		},
	}
	err := h.writer.Create(ctx, hold)
	if err == nil {
		h.log.Info("Opened a hold", "node", node.Name, "drainer", drainer, "remove", removal)
	}
	return client.IgnoreAlreadyExists(err)
}

func askedAt(hold *v1alpha1.NodeHold) time.Time {
	at, err := time.Parse(time.RFC3339, hold.Annotations[askedAnnotation])
	if err != nil {
		return hold.CreationTimestamp.Time
	}
	return at
}

// renewalDue reports whether a drainer's try is worth recording. A few records in each GiveUpAfter are enough.
func (h *holds) renewalDue(hold *v1alpha1.NodeHold) bool {
	return hold.DeletionTimestamp == nil && time.Since(askedAt(hold)) > h.opts.GiveUpAfter/4
}

func (h *holds) renew(ctx context.Context, hold *v1alpha1.NodeHold) error {
	renewed := hold.DeepCopy()
	metav1.SetMetaDataAnnotation(&renewed.ObjectMeta, askedAnnotation, time.Now().UTC().Format(time.RFC3339))
	return client.IgnoreNotFound(h.writer.Patch(ctx, renewed, client.MergeFrom(hold)))
}

// end deletes a hold, unless it has changed since it was judged.
func (h *holds) end(ctx context.Context, hold *v1alpha1.NodeHold, why string) error {
	err := h.writer.Delete(ctx, hold.DeepCopy(), client.Preconditions{UID: &hold.UID, ResourceVersion: &hold.ResourceVersion})
	if err == nil {
		h.log.Info("Ended a hold", "node", hold.Spec.Node, "because", why)
	}
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
