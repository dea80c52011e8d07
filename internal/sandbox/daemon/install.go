package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/replank/replank/internal/sandbox/binaries"
	"github.com/replank/replank/internal/sandbox/cloud/karpenter"
	"github.com/replank/replank/internal/sandbox/machine"
	"github.com/replank/replank/internal/sandbox/workload/databases"
)

// Install finds the programs that the sandbox runs, and installs those that are missing.
func (s *Spec) Install(ctx context.Context, progress io.Writer) (err error) {
	if s.HasRealKubelets() && (runtime.GOOS != "linux" || os.Geteuid() != 0) {
		return errors.New("--kubelets real needs root on Linux, to make namespaces and cgroups")
	}
	if s.Guard {
		if s.Replank, err = binaries.Beside("replank"); err != nil {
			return fmt.Errorf("--guard runs `replank operator`, so %w", err)
		}
	}
	if s.Cloud == karpenter.Name {
		if s.Karpenter, err = binaries.Beside(karpenter.Program); err != nil {
			return fmt.Errorf("--cloud karpenter runs Karpenter, so %w. `make karpenter` builds it", err)
		}
	}
	for i, archive := range s.Images {
		// The daemon runs in another folder.
		if s.Images[i], err = filepath.Abs(archive); err == nil {
			_, err = os.Stat(archive)
		}
		if err != nil {
			return fmt.Errorf("--image: %w", err)
		}
	}
	sources := binaries.UserSources(progress)
	sources.Kubelets = s.HasRealKubelets()
	if s.Bin, err = sources.Ensure(ctx); err != nil || !s.HasRealKubelets() {
		return err
	}
	if s.NodeRoot, err = machine.Root().Ensure(ctx, progress); err != nil || s.Workloads != DatabaseWorkloads {
		return err
	}
	s.DatabaseRoot, err = databases.Root().Ensure(ctx, progress)
	return err
}
