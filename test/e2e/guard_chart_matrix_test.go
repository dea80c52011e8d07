//go:build matrix

package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/test/harness"
)

// The sandbox runs no container, so the test runs the operator and the uninstall's Job itself, with the rights that
// the chart has given them. The API server cannot reach that operator through the chart's Service.
func TestChartsGuardShieldsNodesAndIsRemovedWhole(t *testing.T) {
	t.Parallel()
	r := newChartRig(t, "--storage", "longhorn", "--nodes", "3")
	r.installChart(t, "--set", "guard.enabled=true")
	r.Reset(t)
	shields := func() int {
		return strings.Count(r.Kubectl(t, "get", "nodes", "-o", "jsonpath={.items[*].metadata.annotations}"), `scale-down-disabled":"true"`)
	}
	authority := func() string {
		return r.Kubectl(t, "get", "validatingwebhookconfiguration", v1alpha1.GuardWebhook, "-o", "jsonpath={.webhooks[0].clientConfig.caBundle}")
	}
	operator := r.start(t, "operator", "--guard-bind-address", "127.0.0.1:0")
	harness.Eventually(t, "a certificate and three shields", func(context.Context) (bool, error) { return shields() == 3 && authority() != "", nil })
	operator.Kill(t)

	issued := authority()
	r.installChart(t, "--set", "guard.enabled=true,image.tag=next")
	if authority() != issued {
		t.Error("an upgrade dropped the webhook's certificate authority")
	}

	r.start(t, "guard", "off").MustExit(t, 0, "The guard is off")
	if left := shields(); left > 0 {
		t.Errorf("%d nodes are still shielded", left)
	}
	r.start(t, "guard", "off").MustExit(t, 0, "The guard is off")
	harness.MustRun(t, r.helm(t, "uninstall", "replank", "--wait"))
	harness.Eventually(t, "the chart's objects to go", func(context.Context) (bool, error) {
		return r.Kubectl(t, "get", "all,cm,secrets,validatingwebhookconfigurations,roles,clusterroles", "-A", "-l", "app.kubernetes.io/name=replank", "-o", "name") == "", nil
	})
}
