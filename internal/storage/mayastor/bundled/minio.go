package bundled

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// minio spreads each object over its members with parity, and heals an empty
// drive by itself. Its pods have no readiness probe.
func minio() program { return program{title: "MinIO", port: "9000", examine: examineMinIO} }

// examineMinIO asks each member whether it could be taken down for maintenance. One
// says yes only if the other drives make a quorum and none of them is healing. It
// leaves its own drive out, so it takes a yes from all to know that all are whole.
func examineMinIO(ctx context.Context, s *set) error {
	path := []string{"minio", "health", "cluster"}
	if err := s.keepIfOK(ctx, path...); err != nil || len(s.healthy()) < len(s.members) {
		return err
	}
	refuses := func(m *member) bool {
		_, err := s.ask(ctx, m, kubeapi.Request{Method: http.MethodGet, Path: path, Query: url.Values{"maintenance": {"true"}}})
		return err != nil
	}
	if slices.ContainsFunc(s.members, refuses) {
		// The answer does not say which drive is healing, and the newest is the likely one.
		newest := slices.MaxFunc(s.members, func(a, b *member) int { return a.claim.CreationTimestamp.Compare(b.claim.CreationTimestamp.Time) })
		newest.healthy = false
	}
	return nil
}
