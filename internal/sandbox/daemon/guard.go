package daemon

import (
	"context"

	"github.com/replank/replank/internal/sandbox/guard"
)

// startGuard comes last, since the operator reaches the sandbox as a user does.
func (s *sandbox) startGuard(ctx context.Context) error {
	if !s.spec.Guard {
		return nil
	}
	published, err := s.spec.Dir.Open()
	if err != nil {
		return err
	}
	g, err := guard.Start(ctx, guard.Config{
		Dir: s.spec.Dir, Program: s.spec.Replank, Args: s.spec.OperatorArgs, Env: published.Env, Client: s.client, Log: s.log,
	})
	s.guard.Store(g)
	return err
}
