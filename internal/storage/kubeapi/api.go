// Package kubeapi is how storage drivers reach the cluster: reads that are
// never cached, writes, and commands in pods.
package kubeapi

import (
	"errors"
	"fmt"
	"sync"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage"
)

// ErrOffline is returned by any operation that needs a live cluster when the API is a dump.
var ErrOffline = errors.New("this needs a live cluster, and only a dump is at hand")

// An API gives access to a live cluster, or to a dump of one.
type API struct {
	// Reader is uncached. Over a dump it serves typed and unstructured objects,
	// honours namespaces and label selectors, and answers with a
	// meta.NoKindMatchError for a custom kind that the dump has no trace of,
	// and with an empty list for a built-in one.
	Reader client.Reader
	// Writer, Exec and Proxy are nil for a dump.
	Writer Writer
	Exec   Exec
	Proxy  Proxy
	// Disks is nil if the cloud cannot be asked.
	Disks storage.Disks

	// Turns holds, by system, what serializes the writes of a driver that moves replicas itself. That is not in the
	// driver because each discovery creates a new one.
	Turns sync.Map

	// readPage, if set, is used for lists instead of Reader.
	readPage pageFunc
}

// A Writer changes objects, and evicts pods.
type Writer interface {
	client.Writer
	client.SubResourceClientConstructor
}

// New returns the API of a live cluster. It makes no request.
func New(config *rest.Config) (*API, error) {
	config = rest.CopyConfig(config)
	if config.QPS == 0 {
		// One read of all storage makes more than the default limit of 5 requests a second. The API
		// server's priority and fairness limits the rate instead.
		config.QPS = -1
	}
	c, err := client.New(config, client.Options{})
	if err != nil {
		return nil, fmt.Errorf("set up the client for storage: %w", err)
	}
	readPage, err := newPageFunc(config, c.RESTMapper())
	if err != nil {
		return nil, fmt.Errorf("set up the client for lists: %w", err)
	}
	exec, err := newExec(config)
	if err != nil {
		return nil, fmt.Errorf("set up pod exec: %w", err)
	}
	proxy, err := newProxy(config)
	if err != nil {
		return nil, fmt.Errorf("set up the service proxy: %w", err)
	}
	return &API{Reader: c, Writer: c, Exec: exec, Proxy: proxy, readPage: readPage}, nil
}

// Offline reports whether the API is a dump.
func (a *API) Offline() bool { return a.Writer == nil }

// Write runs one of a driver's writes for a node, and adds the action, such as
// "evacuate Longhorn node", to its error. It refuses a dump, and an incomplete Node.
func (a *API) Write(action string, node storage.Node, write func() error) error {
	if a.Offline() {
		return ErrOffline
	}
	if node.Name == "" || node.Machine == "" {
		return fmt.Errorf("%s %q on machine %q: both must be named", action, node.Name, node.Machine)
	}
	if err := write(); err != nil {
		return fmt.Errorf("%s %s: %w", action, node.Name, err)
	}
	return nil
}
