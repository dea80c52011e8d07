package local_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/local"
	"github.com/replank/replank/internal/storage/storagetest"
)

func node(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		corev1.LabelHostname:            "host-" + name,
		corev1.LabelTopologyZone:        "zone-" + name,
		"topology.ebs.csi.aws.com/zone": "zone-" + name,
		"topology.topolvm.io/node":      name,
		"openebs.io/nodeid":             "id-" + name,
		"disk":                          "nvme",
	}}}
}

// volume returns a bound volume, tied to a label unless the key is empty.
func volume(source, key string, values ...string) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-1"}}
	pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "shop", Name: "data", UID: "1"}
	pv.Status.Phase = corev1.VolumeBound
	switch source {
	case "local":
		pv.Spec.Local = &corev1.LocalVolumeSource{Path: "/mnt"}
	case "hostPath":
		pv.Spec.HostPath = &corev1.HostPathVolumeSource{Path: "/mnt"}
	default:
		pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: source}
	}
	if key != "" {
		in := []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}
		term := corev1.NodeSelectorTerm{MatchExpressions: in}
		if key == metav1.ObjectNameField {
			term = corev1.NodeSelectorTerm{MatchFields: in}
		}
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
	}
	return pv
}

func claimed(pv *corev1.PersistentVolume) bool {
	return pv.Spec.CSI != nil && pv.Spec.CSI.Driver == "claimed.example"
}

func read(t *testing.T, objects ...client.Object) storage.Report {
	t.Helper()
	cluster := storagetest.NewCluster(t, append(objects, node("a"), node("b"))...)
	report, err := local.New(cluster.API(), claimed).Read(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	storagetest.CheckReport(t, report)
	return report
}

func holders(report storage.Report) string {
	var nodes []string
	for _, v := range report.Volumes {
		nodes = append(nodes, v.Copies[0].Node)
	}
	return strings.Join(nodes, ",")
}

func TestContract(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storagetest.Harness {
		cluster := storagetest.NewCluster(t, node("a"), node("b"), volume("local", corev1.LabelHostname, "host-a"))
		return storagetest.Harness{
			Node:    storage.Node{Name: "a", Machine: "machine-a"},
			Driver:  func() storage.Driver { return local.New(cluster.API(), claimed) },
			Offline: func() storage.Driver { return local.New(cluster.Dump(), claimed) },
			State: func() any {
				return cluster.State(corev1.SchemeGroupVersion.WithKind("Node"), corev1.SchemeGroupVersion.WithKind("PersistentVolume"))
			},
			Destroy: func() {
				if err := cluster.Delete(t.Context(), node("a")); err != nil {
					t.Fatal(err)
				}
			},
			Disconnect: cluster.Disconnect,
		}
	})
}

func TestLocalVolumeIsOneStrandedCopyNamedAfterItsClaim(t *testing.T) {
	want := []storage.Volume{{
		Name: "volume shop/data", PVC: client.ObjectKey{Namespace: "shop", Name: "data"},
		Want: 1, Quorum: 1, Local: true, Copies: []storage.Copy{{Node: "a", Healthy: true, Fate: storage.Stranded}},
	}}
	if diff := cmp.Diff(want, read(t, volume("local", corev1.LabelHostname, "host-a")).Volumes); diff != "" {
		t.Errorf("volumes (-want +got):\n%s", diff)
	}
}

func TestWhichVolumesAreTiedToANode(t *testing.T) {
	for name, test := range map[string]struct {
		pv   *corev1.PersistentVolume
		want string
	}{
		"host path":                    {volume("hostPath", corev1.LabelHostname, "host-b"), "b"},
		"by node name":                 {volume("local", metav1.ObjectNameField, "a"), "a"},
		"local on a label":             {volume("local", "disk", "nvme"), "a,b," + storage.NoNode},
		"on a label that no node has":  {volume("local", "disk", "tape"), storage.NoNode},
		"on two nodes, one gone":       {volume("local", corev1.LabelHostname, "host-a", "host-gone"), "a,host-gone"},
		"TopoLVM":                      {volume("topolvm.io", "topology.topolvm.io/node", "b"), "b"},
		"ZFS LocalPV":                  {volume("zfs.csi.openebs.io", "openebs.io/nodeid", "id-a"), "a"},
		"label not in the node":        {volume("local.csi.openebs.io", "openebs.io/nodename", "a"), "a"},
		"cloud disk, one-node zone":    {volume("pd.csi.storage.gke.io", corev1.LabelTopologyZone, "zone-a"), ""},
		"cloud disk, own zone key":     {volume("ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone", "zone-a"), ""},
		"network volume":               {volume("nfs.csi.k8s.io", ""), ""},
		"reachable from several hosts": {volume("san.example", corev1.LabelHostname, "host-a", "host-b"), ""},
		"claimed by another driver":    {volume("claimed.example", corev1.LabelHostname, "host-a"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := holders(read(t, test.pv)); got != test.want {
				t.Errorf("held on %q, want %q", got, test.want)
			}
		})
	}
}

func TestOnlyAVolumeThatWasNeverBoundHoldsNothing(t *testing.T) {
	for phase, want := range map[corev1.PersistentVolumePhase]string{corev1.VolumeAvailable: "", corev1.VolumeReleased: "a", corev1.VolumeFailed: "a", "": "a"} {
		pv := volume("local", corev1.LabelHostname, "host-a")
		if pv.Status.Phase = phase; phase == corev1.VolumeAvailable {
			pv.Spec.ClaimRef, pv.Spec.PersistentVolumeReclaimPolicy = nil, corev1.PersistentVolumeReclaimDelete
		}
		if got := holders(read(t, pv)); got != want {
			t.Errorf("phase %q: held on %q, want %q", phase, got, want)
		}
	}
}

func TestARetainedVolumeWhoseClaimWasClearedStillHoldsData(t *testing.T) {
	created := metav1.NewTime(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	after := func(d time.Duration) *metav1.Time { return new(metav1.NewTime(created.Add(d))) }
	for _, test := range []struct {
		name, boundByController string
		available               *metav1.Time
		want                    string
	}{
		{"pvc-1", "", after(0), "a"},
		{"chosen-by-kubernetes", "yes", after(0), "a"},
		{"bound-by-hand", "", after(time.Minute), "a"},
		{"on-a-cluster-that-records-no-time", "", nil, "a"},
		{"unused", "", after(time.Second), ""},
	} {
		pv := volume("local", corev1.LabelHostname, "host-a")
		pv.Name, pv.Annotations = test.name, map[string]string{"pv.kubernetes.io/bound-by-controller": test.boundByController}
		pv.CreationTimestamp, pv.Status.LastPhaseTransitionTime = created, test.available
		pv.Status.Phase, pv.Spec.ClaimRef = corev1.VolumeAvailable, nil
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		if got := holders(read(t, pv)); got != test.want {
			t.Errorf("%s: held on %q, want %q", test.name, got, test.want)
		}
	}
}

func TestHostPathWithoutAffinityIsWhereItsPodIs(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}, Spec: corev1.PodSpec{
		NodeName: "b",
		Volumes:  []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}},
	}}
	if got := holders(read(t, volume("hostPath", ""), pod)); got != "b,"+storage.NoNode {
		t.Errorf("held on %q, want b and any machine without a Node", got)
	}
}

func TestHostPathWithoutAPodMayBeOnEveryMachine(t *testing.T) {
	report := read(t, volume("hostPath", ""))
	if got := holders(report); got != "a,b,"+storage.NoNode {
		t.Fatalf("held on %q, want every machine", got)
	}
	if v := report.Volumes[0]; v.PVC.Name != "" || !strings.Contains(v.Remedy, "--accept-data-loss a") {
		t.Errorf("volume = %+v, want no claim to delete, and the consent for node a", v)
	}
}

func TestVolumeOfADeletedNodeIsStillACopy(t *testing.T) {
	report := read(t, volume("local", corev1.LabelHostname, "host-gone"))
	if len(report.Volumes) != 1 || report.Volumes[0].Copies[0] != (storage.Copy{Node: "host-gone", Fate: storage.Stranded}) {
		t.Errorf("volumes = %+v, want one copy on host-gone", report.Volumes)
	}
	if len(report.Notices) != 1 || finding.Blocks(report.Notices) || !strings.Contains(report.Notices[0].Message, "shop/data") {
		t.Errorf("notices = %+v, want a warning that names the claim", report.Notices)
	}
}

func TestNetworkVolumeIsOnTheNodeThatServesIt(t *testing.T) {
	server := node("c")
	server.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.3"}}
	for name, test := range map[string]struct {
		source corev1.PersistentVolumeSource
		want   string
	}{
		"NFS":       {corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "10.0.0.3"}}, "c"},
		"iSCSI":     {corev1.PersistentVolumeSource{ISCSI: &corev1.ISCSIPersistentVolumeSource{TargetPortal: "10.0.0.3:3260"}}, "c"},
		"by name":   {corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "nfs.csi.k8s.io", VolumeAttributes: map[string]string{"server": "b"}}}, "b"},
		"elsewhere": {corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "10.9.9.9"}}, ""},
	} {
		pv := volume("local", "")
		pv.Spec.PersistentVolumeSource = test.source
		if got := holders(read(t, pv, server.DeepCopy())); got != test.want {
			t.Errorf("%s: held on %q, want %q", name, got, test.want)
		}
	}
}

func TestVolumeThatTheProbeLeftHoldsNothing(t *testing.T) {
	pv := volume("local", corev1.LabelHostname, "host-a")
	pv.Spec.ClaimRef.Name, pv.Status.Phase = "replank-probe-0123456789ab", corev1.VolumeReleased
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	if got := holders(read(t, pv)); got != "" {
		t.Errorf("held on %q, want on no node", got)
	}
}
