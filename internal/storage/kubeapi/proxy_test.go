package kubeapi_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/replank/replank/internal/storage/kubeapi"
)

func TestProxyStaysOnItsService(t *testing.T) {
	seen := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Method + " " + r.RequestURI
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	api, err := kubeapi.New(&rest.Config{Host: server.URL + "/prefix/"})
	if err != nil {
		t.Fatal(err)
	}
	request := kubeapi.Request{Namespace: "ns", Service: "rest", Port: "http", Method: http.MethodPut, Query: url.Values{"a": {"b&c"}}}
	for _, segment := range []string{"", "..", "a/b"} {
		request.Path = []string{"v0", segment}
		if _, err := api.Proxy(t.Context(), request); err == nil {
			t.Errorf("the segment %q was sent", segment)
		}
	}
	request.Path = []string{"v0", "x?y"}
	if reply, err := api.Proxy(t.Context(), request); err != nil || reply.Status != http.StatusTemporaryRedirect {
		t.Errorf("got %+v and %v, want the redirect itself", reply, err)
	}
	if _, err := api.Proxy(t.Context(), kubeapi.Request{Namespace: "ns", Pod: "etcd-0", Port: "2379", Method: http.MethodGet, Path: []string{"health"}}); err != nil {
		t.Error(err)
	}
	close(seen)
	want := []string{"PUT /prefix/api/v1/namespaces/ns/services/rest:http/proxy/v0/x%3Fy?a=b%26c", "GET /prefix/api/v1/namespaces/ns/pods/etcd-0:2379/proxy/health"}
	var got []string
	for line := range seen {
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}
}
