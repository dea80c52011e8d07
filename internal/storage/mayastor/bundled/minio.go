package bundled

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// minio spreads each object over its members with parity, and heals an empty
// drive by itself. Its pods have no readiness probe.
func minio() program { return program{title: "MinIO", port: "9000", examine: examineMinIO} }

// examineMinIO asks each member whether it could be taken down for maintenance. One
// says yes only if the other drives make a quorum and none of them is healing. It
// leaves its own drive out, so a bad drive is that of the member that sees the
// least wrong.
func examineMinIO(ctx context.Context, s *set) error {
	path := []string{"minio", "health", "cluster"}
	if err := s.keepIfOK(ctx, path...); err != nil {
		return err
	}
	faults := map[*member]int{}
	for _, m := range s.healthy() {
		reply, err := s.send(ctx, m, kubeapi.Request{Method: http.MethodGet, Path: path, Query: url.Values{"maintenance": {"true"}}})
		if count, known := faultsIn(reply); err == nil && known {
			faults[m] = count
		} else {
			m.healthy = false
		}
	}
	if len(faults) == 0 {
		return nil
	}
	counts := slices.Collect(maps.Values(faults))
	least, most := slices.Min(counts), slices.Max(counts)
	s.healing = most > refusal
	// A member that is down explains a refusal from all, if they count no healing drive.
	if most == 0 || (least == refusal && most == refusal && len(faults) < len(s.members)) {
		return nil
	}
	for m, count := range faults {
		m.healthy = count == most && least < most
	}
	return nil
}

// refusal is the count of faults in a no that names no healing drive.
const refusal = 1

// faultsIn counts a refusal as one fault, and each healing drive as another. MinIO
// leaves their number out if it is 0, so its other header has to show that the
// answer is its own.
func faultsIn(reply kubeapi.Reply) (faults int, known bool) {
	if reply.Status == http.StatusOK {
		return 0, true
	}
	healing, err := strconv.Atoi(cmp.Or(reply.Header.Get("X-Minio-Healing-Drives"), "0"))
	return refusal + healing, err == nil && healing >= 0 && reply.Status == http.StatusPreconditionFailed && reply.Header.Get("X-Minio-Write-Quorum") != ""
}
