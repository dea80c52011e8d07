// Package daemon puts a sandbox together and keeps it running.
package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/replank/replank/internal/sandbox/cloud/karpenter"
	"github.com/replank/replank/internal/sandbox/cloud/none"
	clouds "github.com/replank/replank/internal/sandbox/cloud/registry"
	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/session"
	models "github.com/replank/replank/internal/sandbox/storage/registry"
	"github.com/replank/replank/internal/sandbox/workload/databases"
	"github.com/replank/replank/internal/sandbox/workload/production"
)

// NoStorage is the name of having no storage model.
const NoStorage = "none"

// The values that Spec.Workloads can have.
const (
	PlainWorkloads      = "plain"
	ProductionWorkloads = "production"
	DatabaseWorkloads   = "databases"
)

// The values that Spec.Kubelets can have.
const (
	EmulatedKubelets = "emulated"
	RealKubelets     = "real"
)

// Spec is the sandbox that the user asked for.
type Spec struct {
	Dir session.Dir
	// Bin is the folder of the Kubernetes programs.
	Bin            string
	Cloud, Storage string
	Workloads      string
	Nodes, Zones   int
	Apps, Replicas int
	Namespaces     int
	DaemonSet      bool
	Boot, PodStart time.Duration
	TimeScale      float64
	Kubelets       string
	// ControlPlane is how many of the nodes run the control plane's etcd. If none does, this process runs it.
	ControlPlane int
	// Images are the paths of image archives for real kubelets. Install sets the roots.
	Images                 []string
	NodeRoot, DatabaseRoot string
	// Guard runs the operator with its guard, and with OperatorArgs. Install sets Replank, the program's path.
	Guard        bool
	OperatorArgs []string
	Replank      string
	// Karpenter is the path of the program that --cloud karpenter runs.
	Karpenter string
	// Owner, if set, is a process that the sandbox does not outlive.
	Owner int
}

// HasRealKubelets reports whether containers run.
func (s Spec) HasRealKubelets() bool { return s.Kubelets == RealKubelets }

// CloudNames returns the values that Spec.Cloud can have.
func CloudNames() []string { return slices.Sorted(maps.Keys(clouds.Clouds())) }

// StorageNames returns the values that Spec.Storage can have.
func StorageNames() []string {
	return append([]string{NoStorage}, slices.Sorted(maps.Keys(models.Models()))...)
}

// Validate says, in terms of flags, what is wrong with the spec.
func (s Spec) Validate() error {
	switch {
	case !slices.Contains(CloudNames(), s.Cloud):
		return fmt.Errorf("--cloud %q is unknown. Choose from: %s", s.Cloud, strings.Join(CloudNames(), ", "))
	case !slices.Contains(StorageNames(), s.Storage):
		return fmt.Errorf("--storage %q is unknown. Choose from: %s", s.Storage, strings.Join(StorageNames(), ", "))
	case s.Zones < 1 || s.Nodes < s.Zones:
		return fmt.Errorf("--nodes %d and --zones %d: there must be a zone, and a node for each zone", s.Nodes, s.Zones)
	case s.Apps < 0 || s.Replicas < 1:
		return fmt.Errorf("--apps %d and --replicas %d: apps cannot be negative, and each needs a replica", s.Apps, s.Replicas)
	case s.Namespaces < 1 || s.Namespaces > max(1, s.Apps):
		return fmt.Errorf("--namespaces %d: there must be one at least, and an app for each", s.Namespaces)
	case s.Apps > s.Nodes*kubelet.CPUs/s.Replicas:
		return fmt.Errorf("--apps %d of --replicas %d need a CPU each, but --nodes %d have only %d", s.Apps, s.Replicas, s.Nodes, s.Nodes*kubelet.CPUs)
	case s.Boot < 0 || s.PodStart < 0:
		return fmt.Errorf("--boot %v and --pod-start %v: neither can be negative", s.Boot, s.PodStart)
	case s.TimeScale < 1 || math.IsNaN(s.TimeScale) || math.IsInf(s.TimeScale, 0):
		return fmt.Errorf("--time-scale %v must be a number from 1 up", s.TimeScale)
	case !s.Guard && len(s.OperatorArgs) > 0:
		return errors.New("--operator-arg needs --guard")
	case s.Owner < 0:
		return fmt.Errorf("--owner %d is not a process id", s.Owner)
	}
	return cmp.Or(s.validateKubelets(), s.validateControlPlane(), s.validateWorkloads())
}

func (s Spec) validateKubelets() error {
	switch {
	case s.Kubelets != EmulatedKubelets && s.Kubelets != RealKubelets:
		return fmt.Errorf("--kubelets %q is unknown. Choose from: %s, %s", s.Kubelets, EmulatedKubelets, RealKubelets)
	case !s.HasRealKubelets() && len(s.Images) > 0:
		return errors.New("--image needs --kubelets real")
	case !s.HasRealKubelets() && s.Workloads == DatabaseWorkloads:
		return errors.New("--workloads databases needs --kubelets real")
	case !s.HasRealKubelets():
	case s.Cloud == karpenter.Name:
		return errors.New("--cloud karpenter makes its Nodes itself, so it cannot have real kubelets")
	case s.Storage != NoStorage:
		return fmt.Errorf("--storage %s has no images that real kubelets could run. They have the StorageClass %s instead", s.Storage, kubelet.LocalClass)
	case s.Workloads == ProductionWorkloads:
		return errors.New("--workloads production has no images that real kubelets could run. Try --workloads databases")
	}
	return nil
}

func (s Spec) validateControlPlane() error {
	switch {
	case s.ControlPlane == 0:
	case s.ControlPlane != 1 && s.ControlPlane != 3:
		return fmt.Errorf("--control-plane %d: choose 1 or 3", s.ControlPlane)
	case !s.HasRealKubelets() || s.Cloud != none.Name:
		return errors.New("--control-plane needs --kubelets real and --cloud none")
	case s.ControlPlane > s.Nodes:
		return fmt.Errorf("--control-plane %[1]d needs --nodes %[1]d or more", s.ControlPlane)
	}
	return nil
}

func (s Spec) validateWorkloads() error {
	switch {
	case s.Workloads == PlainWorkloads:
	case s.Workloads == DatabaseWorkloads && s.Nodes < databases.MinNodes:
		return fmt.Errorf("--workloads databases needs --nodes %d or more", databases.MinNodes)
	case s.Workloads == DatabaseWorkloads:
	case s.Workloads != ProductionWorkloads:
		return fmt.Errorf("--workloads %q is unknown. Choose from: %s, %s, %s", s.Workloads, PlainWorkloads, ProductionWorkloads, DatabaseWorkloads)
	case s.Nodes < production.MinNodes:
		return fmt.Errorf("--workloads production needs --nodes %d or more", production.MinNodes)
	case s.Apps*s.Replicas > s.Nodes*(kubelet.CPUs-production.CPUsPerNode):
		return fmt.Errorf("--apps %d of --replicas %d need a CPU each, but --workloads production keeps %d CPUs of each node for itself",
			s.Apps, s.Replicas, production.CPUsPerNode)
	}
	return nil
}
