package mayastor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
)

const pageSize = 200

// rest is a client of the REST API behind one Service.
type rest struct {
	proxy              kubeapi.Proxy
	namespace, service string
	// release is the name of the Helm release.
	release string
}

// A call is a request, with its path below /v0.
type call struct {
	method string
	path   []string
	query  url.Values
	body   string
	// twice means that a failed call is made once more at once.
	twice bool
}

// findREST finds the Service by the chart's labels. The release label's prefix depends on the chart
// version.
func findREST(ctx context.Context, api *kubeapi.API) ([]rest, error) {
	services, err := kubeapi.List[corev1.Service](ctx, api, kubeapi.CoreKind("Service"), client.MatchingLabels{"app": "api-rest"})
	var found []rest
	for _, s := range services {
		if release := cmp.Or(s.Labels["openebs.io/release"], s.Labels["mayastor.io/release"]); release != "" {
			found = append(found, rest{proxy: api.Proxy, namespace: s.Namespace, service: s.Name, release: release})
		}
	}
	return found, err
}

// do makes a call, and decodes the answer if into is not nil.
func (r rest) do(ctx context.Context, c call, into any) error {
	reply, err := r.proxy(ctx, kubeapi.Request{
		Namespace: r.namespace, Service: r.service, Port: "http",
		Method: c.method, Path: slices.Concat([]string{"v0"}, c.path), Query: c.query, Body: []byte(c.body),
	})
	switch {
	case err != nil:
		return err
	case reply.Status == http.StatusForbidden:
		err = fmt.Errorf("%s. replank needs the permission for services/proxy", errorText(reply))
	case reply.Status/100 != 2:
		err = errors.New(errorText(reply))
	case into != nil:
		if err = json.Unmarshal(reply.Body, into); err != nil {
			err = fmt.Errorf("the answer has a shape that replank does not know: %w", err)
		}
	}
	if err != nil {
		return fmt.Errorf("%s /v0/%s on Service %s/%s: %w", c.method, strings.Join(c.path, "/"), r.namespace, r.service, err)
	}
	return nil
}

// errorText returns the message of a failed reply, from either Mayastor or the API server.
func errorText(reply kubeapi.Reply) string {
	var body struct {
		Message string `json:"message"`
	}
	if json.Unmarshal(reply.Body, &body) != nil || body.Message == "" {
		body.Message = strings.TrimSpace(string(reply.Body))
	}
	return fmt.Sprintf("status %d: %.300s", reply.Status, body.Message)
}

func (r rest) volumes(ctx context.Context) ([]volume, error) {
	var volumes []volume
	for token := 0; ; {
		var page struct {
			Entries []volume `json:"entries"`
			Next    *int     `json:"next_token"`
		}
		query := url.Values{"max_entries": {strconv.Itoa(pageSize)}, "starting_token": {strconv.Itoa(token)}}
		if err := r.do(ctx, call{method: http.MethodGet, path: []string{"volumes"}, query: query}, &page); err != nil {
			return nil, err
		}
		if page.Entries == nil || (page.Next != nil && *page.Next <= token) {
			return nil, fmt.Errorf("the list of volumes from offset %d has no entries, or leads back", token)
		}
		volumes = append(volumes, page.Entries...)
		if page.Next == nil {
			return volumes, nil
		}
		token = *page.Next
	}
}
