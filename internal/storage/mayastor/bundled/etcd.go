package bundled

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage/kubeapi"
)

const reasonEtcdCannotRejoin v1alpha1.Reason = "MayastorEtcdCannotRejoin"

// etcd describes Bitnami's etcd. A pod with an empty volume adds itself to the etcd cluster, which works
// only after the old member of the same name has been removed.
func etcd() program {
	return program{title: "etcd", port: "2379", vital: true, checkHealth: checkEtcd, removeMember: removeEtcdMember}
}

// etcdAllowsPlainAccess reports whether etcd needs neither TLS nor a password, which is the chart's
// default.
func etcdAllowsPlainAccess(object *appsv1.StatefulSet) bool {
	urls, _ := env(object, "ETCD_LISTEN_CLIENT_URLS")
	_, password := env(object, "ETCD_ROOT_PASSWORD")
	_, passwordFile := env(object, "ETCD_ROOT_PASSWORD_FILE")
	return !strings.Contains(urls, "https:") && !password && !passwordFile
}

// bootstrapBlocker blocks if etcd has ETCD_INITIAL_CLUSTER_STATE=new, which older charts set. A pod with
// an empty volume then tries to bootstrap a new cluster, and never becomes healthy.
func (s *set) bootstrapBlocker() *finding.Finding {
	if state, _ := env(s.object, "ETCD_INITIAL_CLUSTER_STATE"); state != "new" {
		return nil
	}
	return new(finding.Block(reasonEtcdCannotRejoin,
		s.describe()+" has ETCD_INITIAL_CLUSTER_STATE=new, so a member on a new volume could not join the others",
		fmt.Sprintf("Run `kubectl -n %s set env statefulset/%s ETCD_INITIAL_CLUSTER_STATE=existing`, and let its pods restart. They keep their data.",
			s.object.Namespace, s.object.Name)))
}

type etcdMember struct {
	// ID is a decimal number.
	ID string `json:"ID"`
	// Name is the pod's name. It is empty until the member has started for the first time.
	Name    string `json:"name"`
	Learner bool   `json:"isLearner"`
}

// checkEtcd relies on /health, which makes a linearizable read. A member that has not caught up fails
// it.
func checkEtcd(ctx context.Context, s *set) error {
	if err := s.probeMembers(ctx, "health"); err != nil {
		return err
	}
	listed, err := listEtcdMembers(ctx, s, s.healthy()[0])
	if err != nil {
		return err
	}
	for _, m := range s.members {
		m.listed = slices.ContainsFunc(listed, func(e etcdMember) bool { return e.Name == m.name && !e.Learner })
		m.healthy = m.healthy && m.listed
	}
	if len(listed) > len(s.members) {
		return fmt.Errorf("it has %d members and %d pods, so stopping one may cost its quorum: remove the others with `etcdctl member remove`", len(listed), len(s.members))
	}
	return nil
}

func listEtcdMembers(ctx context.Context, s *set, via *member) ([]etcdMember, error) {
	body, err := s.call(ctx, via, kubeapi.Request{Method: http.MethodPost, Path: []string{"v3", "cluster", "member", "list"}, Body: []byte(`{"linearizable":true}`)})
	if err != nil {
		return nil, err
	}
	var answer struct {
		Members []etcdMember `json:"members"`
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, fmt.Errorf("its list of members has a shape that replank does not know: %w", err)
	}
	if len(answer.Members) == 0 {
		return nil, errors.New("it lists no members")
	}
	return answer.Members, nil
}

// removeEtcdMember finds the member by name. That cannot match its replacement, because no new member
// can start while the old PersistentVolumeClaim exists.
func removeEtcdMember(ctx context.Context, s *set, m *member) error {
	via := s.healthy()[0]
	listed, err := listEtcdMembers(ctx, s, via)
	at := slices.IndexFunc(listed, func(e etcdMember) bool { return e.Name == m.name })
	if err != nil || at < 0 {
		return err
	}
	body, err := json.Marshal(map[string]string{"ID": listed[at].ID})
	if err != nil {
		return err
	}
	_, err = s.call(ctx, via, kubeapi.Request{Method: http.MethodPost, Path: []string{"v3", "cluster", "member", "remove"}, Body: body})
	return err
}
