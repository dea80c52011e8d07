package ceph

import (
	"fmt"
	"testing"

	"github.com/replank/replank/internal/storage"
)

func firstSucceededBy(heir int) storage.Node {
	node := machineOf(0)
	node.Heir = fmt.Sprint("n", heir)
	return node
}

func TestSuccessorTakesTheOldHostsBucketOnceAndAnAbortGivesItBack(t *testing.T) {
	b := newBed(t, hostDisk)
	b.addNode(6)
	b.addOSD(6, 6, hostDisk)
	if left := b.read().Members["n0"].BytesLeft; left != 2000 {
		t.Errorf("n0 has %d bytes to move, want its two groups of 1000", left)
	}
	old, heir := crushName(hostnameOf(0)), crushName(hostnameOf(6))
	bucket := b.ceph.ids[old]
	losingReplies := b.driverLosingReplyTo("swap-bucket")
	wantError(t, losingReplies.Evacuate(t.Context(), firstSucceededBy(6)), "the reply was lost")
	b.must(b.driver().Evacuate(t.Context(), firstSucceededBy(6)))
	if b.ceph.ids[heir] != bucket || b.ceph.osds[0].Weight != 0 {
		t.Fatalf("the buckets are %v and the old weight %d, want %d for %s and 0", b.ceph.ids, b.ceph.osds[0].Weight, bucket, heir)
	}
	wantError(t, losingReplies.Restore(t.Context(), machineOf(0)), "the reply was lost")
	b.must(b.driver().Restore(t.Context(), machineOf(0)))
	if swaps := b.commands("osd crush swap-bucket"); b.ceph.ids[old] != bucket || len(swaps) != 2 {
		t.Errorf("the buckets are %v after %q, want %d for %s after two swaps", b.ceph.ids, swaps, bucket, old)
	}
}

func TestHostsAreNotSwappedWhereThatWouldMoveMoreData(t *testing.T) {
	for name, heir := range map[string]func(*bed) int{
		"in another zone":    func(b *bed) int { b.addNode(7); b.addOSD(7, 7, hostDisk); return 7 },
		"that has its share": func(*bed) int { return 3 },
		"without an OSD":     func(b *bed) int { b.addNode(6); return 6 },
		"with an OSD that is out": func(b *bed) int {
			b.addNode(6)
			b.addOSD(6, 6, hostDisk)
			b.ceph.osds[6].Out = true
			return 6
		},
	} {
		b := newBed(t, hostDisk)
		b.must(b.driver().Evacuate(t.Context(), firstSucceededBy(heir(b))))
		if swaps := b.commands("osd crush swap-bucket"); len(swaps) > 0 || b.ceph.osds[0].Weight != 0 {
			t.Errorf("for a successor %s, the swaps were %q and the weight is %d", name, swaps, b.ceph.osds[0].Weight)
		}
	}
}
