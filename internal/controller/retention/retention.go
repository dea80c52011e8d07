// Package retention deletes the NodeRolls that replank created, some time after they have finished. The
// garbage collector then deletes their NodeReplacements.
package retention

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/replank/replank/api/v1alpha1"
)

// recheckInterval is how often an expired roll is checked while a WorkerPool's status still names it.
const recheckInterval = time.Minute

// +kubebuilder:rbac:groups=replank.dev,resources=noderolls,verbs=list;watch;delete
// +kubebuilder:rbac:groups=replank.dev,resources=workerpools,verbs=list

type reconciler struct {
	cached client.Client
	live   client.Reader
	period time.Duration
}

// Add adds a controller that deletes each roll when the period has passed since it finished.
func Add(mgr manager.Manager, period time.Duration) error {
	return builder.ControllerManagedBy(mgr).Named("retention").For(&v1alpha1.NodeRoll{}).
		Complete(&reconciler{cached: mgr.GetClient(), live: mgr.GetAPIReader(), period: period})
}

// Reconcile deletes one roll if it has expired.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var roll v1alpha1.NodeRoll
	if err := r.cached.Get(ctx, request.NamespacedName, &roll); err != nil || !prunable(&roll) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if left := time.Until(roll.Status.FinishedAt.Add(r.period)); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	var pools v1alpha1.WorkerPoolList
	if err := r.live.List(ctx, &pools); err != nil {
		return reconcile.Result{}, fmt.Errorf("asking whether a WorkerPool names roll %s: %w", roll.Name, err)
	}
	if slices.ContainsFunc(pools.Items, func(p v1alpha1.WorkerPool) bool { return p.Status.Roll == roll.Name }) {
		return reconcile.Result{RequeueAfter: recheckInterval}, nil
	}
	// The cache may be stale, and deleting a newer roll of the same name would abort that roll.
	preconditions := client.Preconditions{UID: &roll.UID, ResourceVersion: &roll.ResourceVersion}
	if err := r.cached.Delete(ctx, &roll, preconditions, client.PropagationPolicy(metav1.DeletePropagationBackground)); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	log.FromContext(ctx).Info("Pruned a finished roll", "roll", roll.Name, "finishedAt", roll.Status.FinishedAt.Time)
	return reconcile.Result{}, nil
}

func prunable(roll *v1alpha1.NodeRoll) bool {
	if !roll.Status.Phase.Finished() || roll.Status.FinishedAt == nil || len(roll.Finalizers) > 0 {
		return false
	}
	if keep, set := roll.Annotations[v1alpha1.KeepAnnotation]; set && keep != "false" {
		return false
	}
	// A NodeHold owns its roll for as long as it exists, and explains from the roll why it has ended.
	if owner := metav1.GetControllerOf(roll); owner != nil && owner.Kind == "NodeHold" {
		return false
	}
	return createdByReplank(roll) && !appliedByOtherTool(roll) && !awaitsApply(roll)
}

// createdByReplank reports whether a command, a Terraform apply, a WorkerPool or a NodeHold created a roll.
// Any other roll comes from a manifest that may be applied again, and only the finished object prevents that from
// starting the roll a second time.
func createdByReplank(roll *v1alpha1.NodeRoll) bool {
	return roll.Annotations[v1alpha1.CommandAnnotation] != "" || roll.Labels[v1alpha1.WorkerPoolLabel] != "" || roll.HoldName() != ""
}

// awaitsApply reports whether a roll is the only record that a killed Terraform apply finished its work.
// Without the roll, the next apply would do that work again.
func awaitsApply(roll *v1alpha1.NodeRoll) bool {
	return roll.Status.Phase == v1alpha1.RollSucceeded && roll.Annotations[v1alpha1.TerraformAnnotation] != ""
}

// appliedByOtherTool reports whether kubectl, Helm, Flux, Argo CD or a similar tool applies a roll. Its
// manifest may be a copy of a roll that replank created, with replank's annotations.
func appliedByOtherTool(roll *v1alpha1.NodeRoll) bool {
	manager := roll.Labels["app.kubernetes.io/managed-by"]
	return (manager != "" && manager != "replank") ||
		roll.Annotations[corev1.LastAppliedConfigAnnotation] != "" ||
		roll.Labels["kustomize.toolkit.fluxcd.io/name"] != "" ||
		roll.Labels["app.kubernetes.io/instance"] != "" ||
		roll.Annotations["argocd.argoproj.io/tracking-id"] != ""
}
