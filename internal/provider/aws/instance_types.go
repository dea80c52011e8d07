package aws

import (
	"context"
	"fmt"
	"net/url"
	"slices"
)

// missingType says that the region has no such instance type, if so. An empty name
// asks nothing.
func (c *client) missingType(ctx context.Context, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	type offerings struct {
		Types []string `xml:"instanceTypeOfferingSet>item>instanceType"`
		Next  *string  `xml:"nextToken"`
	}
	offered, err := c.offered.Get(name, func() (found bool, err error) {
		// A filtered page may be empty and still have another after it.
		err = readPages(ctx, c, "look up instance type "+name, func(ctx context.Context, token *string) (*string, error) {
			query := url.Values{"Filter.1.Name": {"instance-type"}, "Filter.1.Value.1": {name}}
			if token != nil {
				query.Set("NextToken", *token)
			}
			page, err := askEC2[offerings](ctx, c, "DescribeInstanceTypeOfferings", query)
			found = found || slices.Contains(page.Types, name)
			return page.Next, err
		})
		return found, err
	})
	if err != nil || offered {
		return "", err
	}
	return fmt.Sprintf("EC2 has no instance type %q in %s", name, c.config.Region), nil
}
