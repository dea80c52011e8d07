package bundled

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// requestTimeout keeps a member on a node that has just died from delaying the whole storage status.
const requestTimeout = 5 * time.Second

// A program holds what differs between etcd, Loki and MinIO.
type program struct {
	title, port string
	// vital means that Mayastor does not answer without the program, and may stall the I/O of any volume.
	vital bool
	// checkHealth starts with every serving member marked healthy, and clears that where the program
	// disagrees.
	checkHealth func(context.Context, *set) error
	// prepare, if set, makes a serving member ready to stop permanently. unprepare undoes that.
	prepare, unprepare func(context.Context, *set, *member) error
	// removeMember, if set, removes a permanently stopped member from the program's member list.
	removeMember func(context.Context, *set, *member) error
	// soleCopyRemedy, if set, says what a person can do about a member whose data is not replicated.
	soleCopyRemedy func(*set, *member) string
}

// programOf recognises a StatefulSet by the labels that the chart gives its pods.
func programOf(object *appsv1.StatefulSet, release string) (program, bool) {
	labels := object.Spec.Template.Labels
	if cmp.Or(labels["app.kubernetes.io/instance"], labels["release"]) != release || len(object.Spec.VolumeClaimTemplates) != 1 ||
		object.Spec.Selector == nil || len(object.Spec.Selector.MatchLabels) == 0 {
		return program{}, false
	}
	switch labels["app"] {
	case "etcd":
		return etcd(), etcdAllowsPlainAccess(object)
	case "loki":
		return loki(), true
	case "minio":
		return minio(), true
	default:
		return program{}, false
	}
}

// env looks up an environment variable in the StatefulSet's pod template.
func env(object *appsv1.StatefulSet, name string) (string, bool) {
	for _, container := range object.Spec.Template.Spec.Containers {
		if at := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); at >= 0 {
			return container.Env[at].Value, true
		}
	}
	return "", false
}

// checkHealth finds out which members are healthy. For a dump, it can use only their Kubernetes status.
func (c *cluster) checkHealth(ctx context.Context) error {
	for _, s := range c.sets {
		for _, m := range s.members {
			m.healthy = m.serving()
		}
		if s.unreplicated || s.api.Offline() || len(s.healthy()) == 0 {
			continue
		}
		if err := s.checkHealth(ctx, s); err != nil {
			return fmt.Errorf("ask %s: %w", s.describe(), err)
		}
	}
	return nil
}

func (s *set) healthy() []*member {
	return slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return !m.healthy })
}

// probeMembers marks each member unhealthy that fails a GET of path. If all of them fail, the cause may
// be the connection, so it returns an error.
func (s *set) probeMembers(ctx context.Context, path ...string) error {
	var last error
	for _, m := range s.healthy() {
		if _, err := s.call(ctx, m, kubeapi.Request{Method: http.MethodGet, Path: path}); err != nil {
			m.healthy, last = false, err
		}
	}
	if len(s.healthy()) > 0 {
		return nil
	}
	return last
}

// send sends a request to a member. It returns no error for an HTTP error status.
func (s *set) send(ctx context.Context, m *member, request kubeapi.Request) (kubeapi.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request.Namespace, request.Pod, request.Port = s.object.Namespace, m.name, s.port
	return s.api.Proxy(ctx, request)
}

// call sends a request to a member, and returns the body of a successful answer.
func (s *set) call(ctx context.Context, m *member, request kubeapi.Request) ([]byte, error) {
	reply, err := s.send(ctx, m, request)
	if err != nil || reply.Status/100 == 2 {
		return reply.Body, err
	}
	err = fmt.Errorf("%s /%s on pod %s: status %d: %.300s", request.Method, strings.Join(request.Path, "/"), m.name, reply.Status, strings.TrimSpace(string(reply.Body)))
	if reply.Status == http.StatusForbidden {
		err = fmt.Errorf("%w. replank needs the permission for pods/proxy in namespace %s", err, s.object.Namespace)
	}
	return nil, err
}
