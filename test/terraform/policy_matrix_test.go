//go:build matrix

package terraform

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/replank/replank/api/v1alpha1"
)

func TestAnImpossibleGoalFailsAndStoresNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--cloud", "eks", "--nodes", "1")
	m := newModule(t, r.Env)
	for _, goal := range []string{`version = "1.35"`, `template = "nope"`, `image = "foo"`} {
		m.configure(t, "%s", roll("r", goal))
		m.apply(t, 1, "Error: The roll is blocked")
		if got := m.instances(t, "r"); len(got) > 0 {
			t.Fatalf("with %s, the state has %+v", goal, got)
		}
	}
}

func TestAPoolKeepsItsNameFromAStateWithoutTheNewerArguments(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--nodes", "2")
	m := newModule(t, r.Env)
	m.configure(t, "%s", pool("p", "workers", `policy = { windows = [{ start = "00:00", end = "24:00" }] }`))
	m.apply(t, 0)

	state, err := os.ReadFile(filepath.Join(m.dir, "terraform.tfstate"))
	if err != nil {
		t.Fatal(err)
	}
	newer := regexp.MustCompile(`,\s*"(consents|deregistration_delay|max_node_age|weeks|days_of_month|keep_name|parallel)":\s*null`)
	if got := len(newer.FindAll(state, -1)); got != 7 {
		t.Fatalf("the state has %d of the newer arguments:\n%s", got, state)
	}
	m.write(t, "terraform.tfstate", newer.ReplaceAllString(string(state), ""))
	m.plan(t, 0)

	m.configure(t, "%s", pool("p", "workers", `machine_type = "bx2.32x128"`, `keep_name = true`, `policy = {
  settle = "0s", soak = "0s", canary = 0, max_node_age = "720h", deregistration_delay = "0s"
  consents = [{ namespace = "shop", workload = "Deployment/cart", accept = ["DataLoss"] }]
  windows = [{ start = "00:00", end = "24:00" }, { days = ["Tue"], weeks = ["Second"], start = "02:00", end = "06:00" }, { days_of_month = [1, -1], start = "02:00", end = "06:00" }]
}`))
	m.apply(t, 0, "temporary pool and back")
	r.wantRolls(t, v1alpha1.RollSucceeded)
	r.wantDeleted(t, 4)
	r.MustVerify(t)
	if got := m.instance(t, "p").CurrentPool; got != "workers" {
		t.Errorf("the pool is called %q", got)
	}
	m.plan(t, 0)
}
