// Package cloud says what a cloud emulator must provide, and holds what all
// emulators share. An emulator is a wire format over a fleet, plus its cloud's
// own rules. Each lives in a package below this one and has a line in registry.
package cloud

import (
	"context"
	"log/slog"
	"net/http"

	"k8s.io/client-go/rest"

	"github.com/replank/replank/internal/sandbox/fault"
	"github.com/replank/replank/internal/sandbox/fleet"
)

// Pool is the name of the pool that every emulator starts with.
const Pool = "workers"

// The Kubernetes versions of a new sandbox.
const (
	// Version is the API server's, and that of an up-to-date machine.
	Version = "1.34.3"
	// OldVersion is that of the machines that the sandbox starts with.
	OldVersion = "1.34.2"
)

// Config is what an emulator is given.
type Config struct {
	// Fleet is empty, and is the emulator's to fill.
	Fleet *fleet.Fleet
	// Wire counts requests and injects the HTTP faults.
	Wire *Wire
	// Nodes and Zones size the first pool.
	Nodes, Zones int

	// The rest may be zero when a test runs an emulator in its own process.

	// REST reaches the control plane as an administrator.
	REST *rest.Config
	// Dir is the sandbox's folder, for files such as credentials.
	Dir string
	// Program is the path of the real program that the cloud runs, if it runs one.
	Program string
	// TimeScale divides the cloud's long timers.
	TimeScale float64
	Log       *slog.Logger
}

// Factory starts an emulator, which runs until ctx is done. It creates the
// pool Pool, whose Identify function gives nodes their identity, and seeds it
// with outdated machines. It fails if its cloud cannot have that shape.
type Factory func(ctx context.Context, config Config) (Cloud, error)

// A NodeAdopter is a Cloud that changes each Node after it has registered, as Cluster API does.
type NodeAdopter interface {
	// AwaitNodes returns once the first machines' Nodes have registered and been changed.
	AwaitNodes(ctx context.Context) error
}

// Cloud is a running emulator.
type Cloud interface {
	// Handler serves the cloud's API, wrapped by Config.Wire. The sandbox
	// serves it over TLS on loopback. It is nil for a cloud with no server.
	Handler() http.Handler
	// Env returns the NAME=value pairs, unquoted, with which a client reaches
	// Handler at url. The sandbox adds SSL_CERT_FILE.
	Env(url string) []string
	// Faults returns the faults that only this cloud has.
	Faults() []fault.Fault
	// Residue has one sentence for each cloud setting that a roll changed and
	// did not restore. The judge counts machines itself.
	Residue(ctx context.Context) ([]string, error)
}
