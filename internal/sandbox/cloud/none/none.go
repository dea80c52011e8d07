// Package none seeds a fleet of machines that belong to no cloud, as on bare metal.
package none

import (
	"context"
	"fmt"
	"net/http"

	"github.com/replank/replank/internal/sandbox/cloud"
	"github.com/replank/replank/internal/sandbox/fault"
	"github.com/replank/replank/internal/sandbox/fleet"
)

const (
	// Name is the value of `up --cloud`.
	Name = "none"
	// poolLabel gives selectors something to match.
	poolLabel = "sandbox.replank.dev/pool"
	maxZones  = 26
)

type bareMetal struct{}

// Start implements cloud.Factory. The Nodes have no provider id.
func Start(_ context.Context, config cloud.Config) (cloud.Cloud, error) {
	if config.Zones > maxZones {
		return nil, fmt.Errorf("--zones %d: --cloud none has %d at most", config.Zones, maxZones)
	}
	pool := fleet.Pool{
		Name: cloud.Pool, Labels: map[string]string{poolLabel: cloud.Pool},
		Template: fleet.Template{Version: cloud.OldVersion, Image: "Debian GNU/Linux 12 (bookworm)", MachineType: "metal"},
		Identify: func(m fleet.Machine) fleet.Identity {
			name := fmt.Sprint("node-", m.Slot)
			return fleet.Identity{ID: name, NodeName: name}
		},
	}
	for i := range config.Zones {
		pool.Zones = append(pool.Zones, fmt.Sprintf("zone-%c", 'a'+i))
	}
	old := pool.Template
	pool.Template.Version = cloud.Version
	if err := config.Fleet.CreatePool(pool); err != nil {
		return nil, err
	}
	return bareMetal{}, config.Fleet.Seed(pool.Name, config.Nodes, old)
}

func (bareMetal) Handler() http.Handler                     { return nil }
func (bareMetal) Env(string) []string                       { return nil }
func (bareMetal) Faults() []fault.Fault                     { return nil }
func (bareMetal) Residue(context.Context) ([]string, error) { return nil, nil }
