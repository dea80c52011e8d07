package zfs

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
)

func (b *bed) boot(id string) {
	node := &corev1.Node{}
	b.ok(b.Get(b.Context(), client.ObjectKey{Name: "old"}, node))
	node.Status.NodeInfo.BootID = id
	b.ok(b.Status().Update(b.Context(), node))
}

func TestRebootedNodeIsBackOnlyOnceItsPoolIsImportedInThatBoot(t *testing.T) {
	b := newBed(t)
	b.boot("first")
	if report := b.read(); !report.Members["old"].Ready || report.NoticeTime != v1alpha1.ZFSStaleAfter {
		t.Errorf("with an agent that records no boot id, report = %+v, want a wait until the status would be stale", report)
	}
	b.edit(func(p *v1alpha1.ZFSPool) { p.Status.BootID = "first" })
	if b.boot("second"); b.member().Ready {
		t.Error("a status from before the reboot counts")
	}
	b.edit(func(p *v1alpha1.ZFSPool) { p.Status.BootID = "second" })
	if report := b.read(); !report.Members["old"].Ready || report.NoticeTime != 0 {
		t.Errorf("after the import, report = %+v, want it Ready at once", report)
	}
	if b.damage(); b.member().Ready {
		t.Error("a pool that is not Ready counts")
	}
}

func TestOnlyAPoolThatNothingWouldImportBlocksAStop(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*bed)
		blocks  bool
	}{
		"no cloud":        {func(b *bed) { b.cloudErr = errors.New("there is no cloud") }, false},
		"ephemeral disks": {func(b *bed) { b.edit(func(p *v1alpha1.ZFSPool) { p.Spec.Disks = "" }) }, false},
		"damaged":         {(*bed).damage, false},
		"a dead node":     {func(b *bed) { b.killNode(); b.now = b.now.Add(time.Hour) }, false},
		"no agent":        {func(b *bed) { b.now = b.now.Add(time.Hour) }, true},
		"paused":          {func(b *bed) { b.annotate(v1alpha1.ZFSPausedAnnotation, "true") }, true},
		"handed over":     {func(b *bed) { b.ok(b.driver().Evacuate(b.Context(), old())) }, true},
	} {
		b := newBed(t)
		test.arrange(b)
		report := b.read()
		if m := report.Members["old"]; !m.RefusesOnlyRemoval || finding.Blocks(m.StopFindings) != test.blocks || !report.Volumes[0].Local {
			t.Errorf("%s: report = %+v, want local volumes, and a blocker: %t", name, report, test.blocks)
		}
	}
}

func TestPoolThatAnNFSServerExportsIsNotLocal(t *testing.T) {
	b := newBed(t)
	share := &corev1.PersistentVolume{ObjectMeta: named("share")}
	share.Spec.NFS, share.Spec.ClaimRef = &corev1.NFSVolumeSource{Server: "192.0.2.9"}, &corev1.ObjectReference{Namespace: "shop", Name: "share"}
	b.ok(b.Create(b.Context(), share))
	for claim, port := range map[string]int32{"claim-pvc-1": 2049, "share": 80} {
		b.ok(b.Create(b.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: claim}, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: port}}}},
			Volumes:    []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}},
		}}))
	}
	for _, disks := range []v1alpha1.ZFSDisks{v1alpha1.ZFSRetained, ""} {
		if b.edit(func(p *v1alpha1.ZFSPool) { p.Spec.Disks = disks }); b.read().Volumes[0].Local {
			t.Errorf("with disks %q, the exported volume is Local", disks)
		}
	}
}
