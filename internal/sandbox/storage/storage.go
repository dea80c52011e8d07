// Package storage says what a model of a storage system must provide. Each
// model lives in a package below this one and has a line in registry.
package storage

import (
	"context"
	"io"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/replank/replank/internal/sandbox/fault"
	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// Config is what a model is given.
type Config struct {
	// REST reaches the control plane as an administrator, with no rate limit. Keep its user agent and
	// the default field manager: `verify` uses them to tell the model's labels and annotations from
	// residue.
	REST *rest.Config
	// Fleet holds the real state of the machines. Subscribe to it to learn when one boots or recovers.
	Fleet *fleet.Fleet
	// TimeScale divides the real system's long timers. It is at least 1.
	TimeScale float64
	// Dir is the sandbox's directory. A model keeps its files in a directory below.
	Dir string
	Log *slog.Logger
}

// Scaled returns one of the real system's long timers, shortened.
func (c Config) Scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) / max(c.TimeScale, 1))
}

// Factory installs a model and returns once its volumes are healthy. The
// model runs until ctx is done. When it is called, the first pool's nodes are
// Ready, the kubelets run any pod that is placed on them, and the apps are
// starting.
type Factory func(ctx context.Context, config Config) (Model, error)

// Model is a running storage system. One that has processes to stop also
// implements io.Closer; one that has a CLI also implements Executor.
type Model interface {
	// Witness is called synchronously just before a machine's disks are destroyed, and when a machine
	// dies. Machine.InReboot says whether that is a reboot; otherwise a fault has killed it.
	// Machine.DeletedByFault says whether a fault deleted it.
	fleet.Witness
	// Owns reports whether a pod is part of the storage system. `verify` leaves the checks of such pods,
	// and of their PodDisruptionBudgets, to the model.
	Owns(pod *corev1.Pod) bool
	// Env returns NAME=value pairs, unquoted, for the sandbox's env file.
	Env() []string
	// Faults returns the faults that only this system has.
	Faults() []fault.Fault
	// Findings checks everything that has happened so far, against the model's own record.
	Findings(ctx context.Context) (Findings, error)
}

// Findings is a model's part of the verdict.
type Findings struct {
	// Checks says, per guarantee, what was checked, how often, and what failed.
	Checks []verdict.Check
	// Residue has one sentence for each thing that a roll left behind.
	Residue []string
	Copies  verdict.Copies
}

// An Executor answers `pods/exec`, which the sandbox's kubelets do not implement otherwise.
type Executor interface {
	// Exec runs a command and returns its exit code. An error means that it
	// could not be started, as when the container has no such program.
	Exec(ctx context.Context, command Command) (exitCode int, err error)
}

// Command is one `pods/exec` call, to a running pod on a live node.
type Command struct {
	Namespace, Pod, Container string
	Args                      []string
	// The streams are never nil.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}
