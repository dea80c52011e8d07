package client

import (
	"context"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/guard"
	"github.com/replank/replank/internal/operator"
)

// TurnGuardOff removes the guard's webhook, hooks and shields. It returns the guard's holds, which it has
// deleted, and which stay until they are released.
func (s *Session) TurnGuardOff(ctx context.Context) ([]*v1alpha1.NodeHold, error) {
	removers, err := operator.Removers(s.config, s.Cloud.Management, s.Getenv)
	if err != nil {
		return nil, err
	}
	return guard.Off(ctx, s.API, removers)
}
