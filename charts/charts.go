// Package charts gives the sandbox the Helm chart's roles, so that it runs the operator with no more than those.
package charts

import _ "embed"

// Roles are the generated roles that the chart grants, as a YAML stream.
//
//go:embed replank/generated/roles.yaml
var Roles string
