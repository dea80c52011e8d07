package longhorn

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// These annotations are the marks. Each records a change on the changed object, in the same write.
const (
	nodeAnnotation   = "replank.dev/evacuation"
	volumeAnnotation = "replank.dev/offline-rebuilding"
	timerAnnotation  = "replank.dev/hold-off"
)

// A nodeMark holds a Longhorn node's settings from before its evacuation.
type nodeMark struct {
	Machine           string `json:"machine"`
	AllowScheduling   bool   `json:"allowScheduling"`
	EvictionRequested bool   `json:"evictionRequested"`
	// Disks are the disks that are being reset for a new machine.
	Disks        map[string]diskSpec `json:"disks,omitempty"`
	DisksRemoved bool                `json:"disksRemoved,omitempty"`
}

// A volumeMark holds a volume's offlineRebuilding from before the driver enabled it.
type volumeMark struct {
	// Machines holds the dead machines for which it is enabled, by node name.
	Machines          map[string]string `json:"machines"`
	OfflineRebuilding string            `json:"offlineRebuilding"`
	// AfterStop means that it was enabled for a node that is back from a stop in place.
	AfterStop bool `json:"afterStop,omitempty"`
}

// A timerMark is on a timer that the driver holds off.
type timerMark struct {
	// Machines holds the machines that are stopped, by node name.
	Machines map[string]string `json:"machines"`
	// Before is the earlier value, if the driver has raised it.
	Before *int64 `json:"before,omitempty"`
}

// A schedulingPatch is the spec of a merge patch for a Longhorn node.
type schedulingPatch struct {
	AllowScheduling   bool `json:"allowScheduling"`
	EvictionRequested bool `json:"evictionRequested"`
	// Disks removes each disk whose value is nil.
	Disks map[string]*diskSpec `json:"disks,omitempty"`
}

// A rebuildingPatch is the spec of a merge patch for a volume. A nil value removes the field.
type rebuildingPatch struct {
	OfflineRebuilding *string `json:"offlineRebuilding"`
}

// readMark returns the zero mark for an object that has none.
func readMark[M any](object metav1.Object, annotation string) (M, error) {
	var mark M
	if text, ok := object.GetAnnotations()[annotation]; ok {
		if err := json.Unmarshal([]byte(text), &mark); err != nil {
			return mark, fmt.Errorf("read annotation %s of Longhorn's %s: %w. Repair or remove it", annotation, object.GetName(), err)
		}
	}
	return mark, nil
}

// patchNode writes a spec and its mark together, unless the node has changed since it was
// read. A nil mark removes the annotation. It succeeds if the node is gone.
func (d *Driver) patchNode(ctx context.Context, n *node, spec schedulingPatch, mark *nodeMark) error {
	return client.IgnoreNotFound(kubeapi.Annotate(ctx, d.api, gvk(nodeKind), n, nodeAnnotation, mark, spec))
}

// patchVolume is patchNode for a volume's offlineRebuilding. An empty value removes the field.
func (d *Driver) patchVolume(ctx context.Context, v *volumeState, rebuilding string, mark *volumeMark) error {
	var spec rebuildingPatch
	if rebuilding != "" {
		spec.OfflineRebuilding = &rebuilding
	}
	return client.IgnoreNotFound(kubeapi.Annotate(ctx, d.api, gvk(volumeKind), v, volumeAnnotation, mark, spec))
}

// remove deletes an object, unless it has changed since it was read.
func (d *Driver) remove(ctx context.Context, kind string, object metav1.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	return d.api.Delete(ctx, gvk(kind), key(object), client.Preconditions{ResourceVersion: new(object.GetResourceVersion())})
}

func key(object metav1.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetName()}
}
