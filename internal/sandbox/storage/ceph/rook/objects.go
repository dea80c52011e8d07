package rook

import (
	"context"
	"fmt"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
)

const (
	osdApp = "rook-ceph-osd"
	monApp = "rook-ceph-mon"

	typeLabel     = "ceph_daemon_type"
	idLabel       = "ceph_daemon_id"
	osdLabel      = "osd"
	locationLabel = "topology-location-"
	skipLabel     = "ceph.rook.io/do-not-reconcile"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: Namespace, Name: name} }

func deployment(name, container string, labels map[string]string, volume corev1.VolumeSource) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: maps.Clone(labels)},
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{
				Name: container, Image: "sandbox.invalid/ceph",
				VolumeMounts: []corev1.VolumeMount{{Name: "rook-data", MountPath: "/var/lib/rook"}},
			}},
			Volumes: []corev1.Volume{{Name: "rook-data", VolumeSource: volume}},
		}},
	}}
	// The Deployment and its template share one map, so that a label added later is on both.
	d.Labels = labels
	return d
}

func hostData() corev1.VolumeSource {
	return corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/lib/rook"}}
}

func tool(app string) *appsv1.Deployment {
	return deployment(app, app, map[string]string{"app": app}, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
}

func daemon(kind cluster.Kind, id string) *appsv1.Deployment {
	app := "rook-ceph-" + string(kind)
	return deployment(app+"-"+id, string(kind), map[string]string{
		"app": app, "rook_cluster": Namespace, typeLabel: string(kind), idLabel: id, string(kind): id,
	}, hostData())
}

// nodeDaemons are the crash collector and the exporter of a node.
func nodeDaemons(node string) []*appsv1.Deployment {
	return []*appsv1.Deployment{nodeDaemon("rook-ceph-crashcollector", "crash", node), nodeDaemon("rook-ceph-exporter", "exporter", node)}
}

func nodeDaemon(app, id, node string) *appsv1.Deployment {
	d := deployment(app+"-"+node, "ceph-"+id, map[string]string{
		"app": app, "rook_cluster": Namespace, idLabel: id, "node_name": node, corev1.LabelHostname: node,
	}, hostData())
	pin(d, node)
	return d
}

func pin(d *appsv1.Deployment, node string) {
	d.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
}

func pinnedTo(d *appsv1.Deployment) string {
	return d.Spec.Template.Spec.NodeSelector[corev1.LabelHostname]
}

// antiAffinityTerm matches the nodes that run a pod of an app.
func antiAffinityTerm(app string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{
		TopologyKey:   corev1.LabelHostname,
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
	}
}

// crushName spells a node or a zone as Rook does in CRUSH.
func crushName(name string) string { return strings.ReplaceAll(name, ".", "-") }

// diskDriver names the CSI driver of the block storage of a machine's cloud.
func diskDriver(providerID string) string {
	switch cloud, _, _ := strings.Cut(providerID, ":"); cloud {
	case "aws":
		return "ebs.csi.aws.com"
	case "azure":
		return "disk.csi.azure.com"
	case "gce":
		return "pd.csi.storage.gke.io"
	case "ibm":
		return "vpc.block.csi.ibm.io"
	}
	return "cinder.csi.openstack.org"
}

// mountClaim gives a Deployment a new cloud disk, which any node of the zone can use.
func (o *Operator) mountClaim(ctx context.Context, d *appsv1.Deployment, name, zone string) error {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	driver := &storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: diskDriver(o.Fleet.Machines()[0].ProviderID)},
		Spec:       storagev1.CSIDriverSpec{AttachRequired: new(false)},
	}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk-" + name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes,
		ClaimRef:               &corev1.ObjectReference{Namespace: Namespace, Name: name},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver.Name, VolumeHandle: name}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
		}}}},
	}}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: modes, VolumeName: volume.Name, Resources: corev1.VolumeResourceRequirements{Requests: size},
	}}
	for _, object := range []client.Object{driver, volume, claim} {
		if err := o.Kube.Client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("create the disk %s: %w", name, err)
		}
	}
	d.Spec.Template.Spec.Volumes = append(d.Spec.Template.Spec.Volumes, corev1.Volume{
		Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}},
	})
	return nil
}
