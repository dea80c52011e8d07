// Package loader builds the snapshot for a plan, from a live cluster or from a dump. It changes nothing.
package loader

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/listwatch"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/forecast"
	"github.com/replank/replank/internal/roll/safety"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

// ReasonStorageNotAsked marks a storage system that could not be checked from a dump.
const ReasonStorageNotAsked v1alpha1.Reason = "StorageNotAsked"

const (
	reasonNoServerVersion v1alpha1.Reason = "NoServerVersion"
	reasonOutdatedUnknown v1alpha1.Reason = "OutdatedUnknown"
	reasonCloudNotAsked   v1alpha1.Reason = "CloudNotAsked"
	reasonNotInDump       v1alpha1.Reason = "NotInDump"
	reasonSomeNamespaces  v1alpha1.Reason = "SomeNamespaces"
	reasonFilesPassedOver v1alpha1.Reason = "FilesPassedOver"
	reasonWebhooksUnread  v1alpha1.Reason = "WebhooksUnread"
	reasonRollsUnread     v1alpha1.Reason = "RollsUnread"
	reasonInvalidPoolName v1alpha1.Reason = "InvalidPoolName"
)

// A Result holds the inputs of a plan.
type Result struct {
	Snapshot *snapshot.Snapshot
	// Roll is the roll to plan. For a dump, its targets may be wider than those requested.
	Roll *v1alpha1.NodeRoll
	// At is when loading began.
	At time.Time
	// Storage is what the storage systems answered.
	Storage storage.Status
	// Unchecked names what could not be read.
	Unchecked []finding.Finding
	// storageGaps holds those of Unchecked that leave open where data is kept.
	storageGaps []finding.Finding
}

// Forecast makes the plan. Its lists are never nil, so that they are never null in JSON.
func (r *Result) Forecast() (forecast.Plan, error) {
	plan, err := forecast.Run(r.Snapshot, r.Roll, r.At)
	plan.Findings = append(append([]finding.Finding{}, plan.Findings...), r.Unchecked...)
	plan.Storage = append([]string{}, plan.Storage...)
	for i := range plan.Pools {
		plan.Pools[i].Targets = append([]forecast.Target{}, plan.Pools[i].Targets...)
	}
	return plan, err
}

// A builder fills a Result from several goroutines.
type builder struct {
	reader client.Reader
	scheme *runtime.Scheme

	mu sync.Mutex
	Result
}

func newBuilder(reader client.Reader, scheme *runtime.Scheme, roll *v1alpha1.NodeRoll, now time.Time) *builder {
	return &builder{reader: reader, scheme: scheme, Result: Result{Snapshot: snapshot.New(), Roll: roll, At: now}}
}

func (b *builder) locked(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
}

func (b *builder) unchecked(reason v1alpha1.Reason, message, remedy string) {
	b.locked(func() {
		b.Unchecked = append(b.Unchecked, finding.NotChecked(reason, message, remedy))
	})
}

// Nodes lists a cluster's nodes.
func Nodes(ctx context.Context, reader client.Reader) (nodes []corev1.Node, err error) {
	if err := listwatch.Each(ctx, reader, &corev1.NodeList{}, func(node *corev1.Node) { nodes = append(nodes, *node) }); err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	return nodes, nil
}

func (b *builder) putNodes(ctx context.Context) ([]corev1.Node, error) {
	nodes, err := Nodes(ctx, b.reader)
	b.locked(func() {
		for i := range nodes {
			// A dump that somebody has trimmed may lack UIDs, and the dry run tells Nodes apart by them.
			nodes[i].UID = cmp.Or(nodes[i].UID, types.UID(nodes[i].Name))
			b.Snapshot.Put(&nodes[i])
		}
	})
	return nodes, err
}

// otherKinds returns the snapshot's built-in kinds other than Node.
func otherKinds() []runtime.Object {
	return slices.DeleteFunc(snapshot.ClusterKinds(), func(kind runtime.Object) bool {
		_, isNode := kind.(*corev1.Node)
		return isNode
	})
}

// put adds every object of the same kind as example to the snapshot.
func (b *builder) put(ctx context.Context, example runtime.Object) error {
	kind, err := apiutil.GVKForObject(example, b.scheme)
	if err != nil {
		return err
	}
	list, err := b.scheme.New(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err != nil {
		return err
	}
	err = listwatch.Each(ctx, b.reader, list.(client.ObjectList), func(object runtime.Object) {
		b.locked(func() { b.Snapshot.Put(object) })
	})
	// The ClusterRole "view" covers every workload kind except this one, and should be enough for a plan.
	if _, webhooks := example.(*admissionv1.ValidatingWebhookConfiguration); webhooks && apierrors.IsForbidden(err) {
		b.locked(func() { b.Snapshot.NoWebhooks = true })
		b.unchecked(reasonWebhooksUnread, "You may not list admission webhooks, so an operator that watches evictions would go unnoticed.",
			"Ask for the permission to list validatingwebhookconfigurations.")
		return nil
	}
	if err != nil {
		plural, _ := meta.UnsafeGuessKindToResource(kind)
		return fmt.Errorf("list %s: %w", plural.Resource, err)
	}
	return nil
}

// putRolls adds the existing rolls to the snapshot. A refusal is not an error, since a plan should need no
// permissions on replank's kinds, and RBAC refuses a kind even if it is not installed.
func (b *builder) putRolls(ctx context.Context) error {
	for _, kind := range []runtime.Object{&v1alpha1.NodeRoll{}, &v1alpha1.NodeReplacement{}} {
		switch err := b.put(ctx, kind); {
		case apierrors.IsForbidden(err):
			b.unchecked(reasonRollsUnread, "You may not list replank's own objects, so an unfinished roll would go unnoticed.",
				"Ask for the permission to list noderolls and nodereplacements in "+v1alpha1.Group+".")
			return nil
		case err != nil && !kubeapi.NotInstalled(err):
			return err
		}
	}
	return nil
}

// stopping returns the nodes about whose stop storage is asked: those of a hold, which go offline together,
// and those that other rolls have taken offline. The nodes of any other roll go in turns, so it asks about none.
func (b *builder) stopping() (nodes []string) {
	if b.Roll.IsHold() {
		b.locked(func() { nodes = slices.Concat(b.Roll.Spec.Targets.Nodes, safety.StoredLocks(b.Snapshot).Stopping()) })
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func unknownPool(name string, known []string) error {
	if len(known) == 0 {
		return fmt.Errorf("pool %q not found. This cluster has no pools", name)
	}
	return fmt.Errorf("pool %q not found. This cluster has: %s", name, strings.Join(known, ", "))
}
