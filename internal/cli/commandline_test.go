package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAPrintedCommandActsOnTheSameCluster(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); r.URL.Path != "/version" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, `{"gitVersion": "v1.34.0"}`)
	})
	flag := kubeconfig(t, server.URL, true)
	want := "`replank roll POOL " + strings.Replace(flag, "=", " ", 1) + " --context c`"
	run("abort", flag, "--context", "c").wantError(t, exitError, want)
	if got := run("status", flag, "--context", "c"); !strings.Contains(got.stdout, "--context c`") {
		t.Errorf("got %+v", got)
	}
}
