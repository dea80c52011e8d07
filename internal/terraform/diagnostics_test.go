package terraform

import (
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

func TestRemediesNameArgumentsThatTheResourcesHave(t *testing.T) {
	var pool resource.SchemaResponse
	(&poolResource{}).Schema(t.Context(), resource.SchemaRequest{}, &pool)
	for flag := range strings.FieldsSeq(`--version --image --template --machine-type --capacity --max-price --keep-name
		--max-surge --max-unavailable --max-parallel --canary --soak --settle --step-timeout --deregistration-delay --max-node-age
		--window --now --ignore-health-check --probe-storage-class --allow-workload --allow-namespace --allow-pending --moved-by-operator
		--allow-pod --accept-data-loss --delete-emptydir-data`) {
		text := explain("Pass " + flag)
		argument, _, _ := strings.Cut(strings.Trim(strings.TrimPrefix(text, "Set "), "`."), " = ")
		at := path.Empty()
		for name := range strings.SplitSeq(argument, ".") {
			at = at.AtName(name)
		}
		if _, diags := pool.Schema.AttributeAtPath(t.Context(), at); diags.HasError() {
			t.Errorf("for %s, %q names no argument", flag, text)
		}
	}
}
