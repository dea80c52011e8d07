package inventory_test

import (
	"context"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/client/inventory"
	"github.com/replank/replank/internal/manifest/dump"
	"github.com/replank/replank/internal/render/terminal"
	"github.com/replank/replank/internal/storage"
)

func TestSettingsThatForceADrainAreNamedForNodesWithReplicas(t *testing.T) {
	cluster, err := dump.Read("testdata/drainers.yaml", nil, runtime.NewScheme())
	if err != nil {
		t.Fatal(err)
	}
	inv := inventory.Gather(t.Context(), inventory.Sources{
		Reader: world{Reader: cluster}, Cloud: world{imported: true}.cloud, Management: func() (client.Reader, error) { return cluster, nil },
		Storage: func(context.Context) (storage.Status, error) {
			return storage.Status{Reports: map[string]storage.Report{
				"longhorn": {Volumes: []storage.Volume{{Copies: []storage.Copy{{Node: "k1"}, {Node: "k2"}, {Node: "k3"}, {Node: "m1"}}}}},
				"local":    {Volumes: []storage.Volume{{Local: true, Copies: []storage.Copy{{Node: "empty"}}}}},
			}}, nil
		},
	}, time.Time{})
	if len(inv.Failures) > 0 {
		t.Fatal(inv.Failures)
	}
	golden(t, "forced.txt", terminal.Inventory(inventory.Inventory{ForcedDrains: inv.ForcedDrains}, terminal.Style{}))
}
