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

// askTimeout keeps a member on a node that has just died from stalling a survey.
const askTimeout = 5 * time.Second

// A program is what differs between etcd, Loki and MinIO.
type program struct {
	title, port string
	// examine is given the serving members as healthy, and corrects that.
	examine func(context.Context, *set) error
	// prepare, if set, readies a serving member for its last stop. unprepare undoes that.
	prepare, unprepare func(context.Context, *set, *member) error
	// expel, if set, has the others forget a member that has stopped for good.
	expel func(context.Context, *set, *member) error
	// soleRemedy, if set, says what to do about a member whose data no other has.
	soleRemedy func(*set, *member) string
}

// programOf goes by the labels that the chart gives its pods.
func programOf(object *appsv1.StatefulSet, release string) (program, bool) {
	labels := object.Spec.Template.Labels
	if cmp.Or(labels["app.kubernetes.io/instance"], labels["release"]) != release || len(object.Spec.VolumeClaimTemplates) != 1 ||
		object.Spec.Selector == nil || len(object.Spec.Selector.MatchLabels) == 0 {
		return program{}, false
	}
	switch labels["app"] {
	case "etcd":
		return etcd(), etcdIsOpen(object)
	case "loki":
		return loki(), true
	case "minio":
		return minio(), true
	default:
		return program{}, false
	}
}

// env returns a variable of the StatefulSet's next pod, if it has one.
func env(object *appsv1.StatefulSet, name string) (string, bool) {
	for _, container := range object.Spec.Template.Spec.Containers {
		if at := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); at >= 0 {
			return container.Env[at].Value, true
		}
	}
	return "", false
}

// examine finds out which members are healthy. A dump has only Kubernetes' word.
func (c *cluster) examine(ctx context.Context) error {
	for _, s := range c.sets {
		for _, m := range s.members {
			m.healthy = m.serving()
		}
		if s.unreplicated || s.api.Offline() || len(s.healthy()) == 0 {
			continue
		}
		if err := s.examine(ctx, s); err != nil {
			return fmt.Errorf("ask %s: %w", s.describe(), err)
		}
	}
	return nil
}

func (s *set) healthy() []*member {
	return slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return !m.healthy })
}

// keepIfOK leaves only those members healthy that answer a GET with success. If none
// does, the fault may as well be on the way to them, so that is an error.
func (s *set) keepIfOK(ctx context.Context, path ...string) error {
	var last error
	for _, m := range s.healthy() {
		if _, err := s.ask(ctx, m, kubeapi.Request{Method: http.MethodGet, Path: path}); err != nil {
			m.healthy, last = false, err
		}
	}
	if len(s.healthy()) > 0 {
		return nil
	}
	return last
}

// send sends a request to a member. An answer of any status is no error.
func (s *set) send(ctx context.Context, m *member, request kubeapi.Request) (kubeapi.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	request.Namespace, request.Pod, request.Port = s.object.Namespace, m.name, s.port
	return s.api.Proxy(ctx, request)
}

// ask sends a request to a member, and returns the body of a successful answer.
func (s *set) ask(ctx context.Context, m *member, request kubeapi.Request) ([]byte, error) {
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
