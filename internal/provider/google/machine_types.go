package google

import (
	"context"
	"fmt"

	"github.com/replank/replank/internal/provider"
)

// missingType says that one of the zones has no such machine type, if so.
func (c *client) missingType(ctx context.Context, name string, zones ...string) (string, error) {
	if !namePattern.MatchString(name) {
		return fmt.Sprintf("%q cannot name a machine type: use one such as n2-standard-4", name), nil
	}
	for _, zone := range zones {
		exists, err := c.machineTypes.Get(zone+"/"+name, func() (bool, error) {
			_, err := read(ctx, c, "look up machine type "+name, c.compute.MachineTypes.Get(c.project, zone, name))
			if provider.Is(err, provider.NotFound) {
				return false, nil
			}
			return err == nil, err
		})
		if err != nil {
			return "", err
		}
		if !exists {
			return fmt.Sprintf("zone %s has no machine type %q", zone, name), nil
		}
	}
	return "", nil
}
