package rook

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/storage/manifest"
)

// Rook's defaults are 45 s and 10 minutes, with which a practice roll would take
// an hour, so this cluster's administrator has set shorter ones.
const (
	monInterval = 5 * time.Second
	monTimeout  = 30 * time.Second
)

const cephClusterYAML = `
apiVersion: ceph.rook.io/v1
kind: CephCluster
metadata: {name: rook-ceph, namespace: rook-ceph, ownerReferences: [%s]}
spec:
  dataDirHostPath: /var/lib/rook
  security: {cephx: {csi: {keyType: aes}}}
  mon: {count: %d%s}
  storage: {%s}
  disruptionManagement: {managePodBudgets: true}
  healthCheck: {daemonHealth: {mon: {interval: %s, timeout: %s}}}
`

func (o *Operator) createCephCluster(ctx context.Context) error {
	nodes := len(o.Fleet.Machines())
	claims, storage := "", "useAllNodes: true, useAllDevices: true"
	if o.Portable {
		claims = ", volumeClaimTemplate: {spec: {resources: {requests: {storage: 10Gi}}}}"
		storage = fmt.Sprintf("storageClassDeviceSets: [{name: %s, count: %d, portable: true}]", deviceSet, nodes)
	}
	owner := ""
	if o.ODF {
		// The StorageCluster's CRD is not installed, so the garbage collector ignores this owner.
		owner = "{apiVersion: ocs.openshift.io/v1, kind: StorageCluster, name: ocs-storagecluster, uid: ocs-storagecluster}"
		storage += ", allowOsdCrushWeightUpdate: true"
	}
	// The minimums leave a monitor time to restart on a busy machine.
	interval, timeout := max(o.Scaled(monInterval), time.Second), max(o.Scaled(monTimeout), 3*time.Second)
	if o.Portable {
		timeout = monTimeout
	}
	text := fmt.Appendf(nil, cephClusterYAML, owner, o.mons.count, claims, storage, interval.Round(time.Second), timeout.Round(time.Second))
	return manifest.Install(ctx, o.Kube.Client, text)
}

func monCount(nodes int) int {
	if nodes < 3 {
		return 1
	}
	return 3
}

func cephClusterRef() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("ceph.rook.io/v1")
	object.SetKind("CephCluster")
	object.SetNamespace(Namespace)
	object.SetName(Namespace)
	return object
}

func (o *Operator) cephCluster(ctx context.Context) (*unstructured.Unstructured, error) {
	object := cephClusterRef()
	if err := o.Kube.Client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return nil, fmt.Errorf("get the CephCluster: %w", err)
	}
	return object, nil
}

// A storageSpec is the part of the CephCluster's spec.storage that may be edited.
type storageSpec struct {
	UseAllNodes               bool          `json:"useAllNodes"`
	Nodes                     []storageNode `json:"nodes"`
	AllowOsdCrushWeightUpdate bool          `json:"allowOsdCrushWeightUpdate"`
}

type storageNode struct {
	Name string `json:"name"`
}

func (o *Operator) storageSpec(ctx context.Context) (spec storageSpec, err error) {
	object, err := o.cephCluster(ctx)
	if err != nil {
		return spec, err
	}
	fields, _, err := unstructured.NestedMap(object.Object, "spec", "storage")
	if err != nil {
		return spec, err
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec)
	return spec, err
}

// monSetting reads a duration of the monitors' health check.
func monSetting(object *unstructured.Unstructured, name string, otherwise time.Duration) time.Duration {
	text, _, _ := unstructured.NestedString(object.Object, "spec", "healthCheck", "daemonHealth", "mon", name)
	if d, err := time.ParseDuration(text); err == nil {
		return d
	}
	return otherwise
}

// managesBudgets reports whether Rook is to keep PodDisruptionBudgets. Like Rook, the model leaves those that
// exist when this is turned off.
func managesBudgets(object *unstructured.Unstructured) bool {
	on, _, _ := unstructured.NestedBool(object.Object, "spec", "disruptionManagement", "managePodBudgets")
	return on
}

func nooutTime(object *unstructured.Unstructured) time.Duration {
	minutes, _, _ := unstructured.NestedInt64(object.Object, "spec", "disruptionManagement", "osdMaintenanceTimeout")
	return cmp.Or(time.Duration(minutes)*time.Minute, maintenanceTimeout)
}

func (o *Operator) publishStatus(ctx context.Context) error {
	health, err := o.Ceph.Health(ctx)
	if err != nil {
		health = "HEALTH_ERR"
	}
	patch := fmt.Appendf(nil, `{"status":{"phase":"Ready","ceph":{"health":%q,"lastChecked":%q}}}`, health, time.Now().UTC().Format(time.RFC3339))
	return o.Kube.Client.Status().Patch(ctx, cephClusterRef(), client.RawPatch(types.MergePatchType, patch))
}
