package etcd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// askTimeout is short, because every other storage system's report waits for this one.
const askTimeout = 15 * time.Second

// errCannotAsk means that asking again would not help.
var errCannotAsk = errors.New("etcdctl cannot be run")

// A listedMember is an entry of `etcdctl member list`. One that has never started has no name and no client URL.
type listedMember struct {
	ID         uint64   `json:"ID"`
	Name       string   `json:"name"`
	ClientURLs []string `json:"clientURLs"`
	IsLearner  bool     `json:"isLearner"`
}

// An endpointHealth is an entry of `etcdctl endpoint health`.
type endpointHealth struct {
	Endpoint string `json:"endpoint"`
	Health   bool   `json:"health"`
	Error    string `json:"error"`
}

type answer struct {
	members   []listedMember
	endpoints []endpointHealth
}

// confirm asks etcd about a quorum that Kubernetes shows as whole, and adds the faults that it finds. Pods
// cannot show a member whose Node is gone. It returns why no member may stop, if that is so.
//
// Where etcd can never be asked, the pods decide alone. Any other failure refuses, since a no that was given
// a moment ago must not turn into a yes by a timeout.
func (q *quorum) confirm(ctx context.Context, exec kubeapi.Exec, stopping []string) (refusal string) {
	at := slices.IndexFunc(q.members, func(m member) bool { return m.pod != nil && !slices.Contains(stopping, m.node) })
	if at < 0 {
		return ""
	}
	a, err := ask(ctx, exec, q.members[at].pod)
	if errors.Is(err, errCannotAsk) {
		return ""
	} else if err != nil {
		return "it does not answer: " + err.Error()
	}
	for i, m := range q.members {
		name := cmp.Or(flagOf(m.pod, "name"), m.node)
		listed := slices.IndexFunc(a.members, func(l listedMember) bool { return l.Name == name })
		if listed < 0 {
			q.members[i].fault = fmt.Sprintf("etcd has no member %s", name)
			continue
		}
		q.members[i].fault = a.faultOf(a.members[listed])
		a.members = slices.Delete(a.members, listed, listed+1)
	}
	// A healthy member without a Node is left out, or it could make a quorum seem safer than the pods do.
	for _, rest := range a.members {
		if fault := a.faultOf(rest); fault != "" {
			q.members = append(q.members, member{fault: fault + " (it has no Node)"})
		}
	}
	return strings.Join(q.faults(), ", and ")
}

func (a *answer) faultOf(m listedMember) string {
	name := cmp.Or(m.Name, fmt.Sprintf("%x", m.ID))
	at := slices.IndexFunc(a.endpoints, func(e endpointHealth) bool { return slices.Contains(m.ClientURLs, e.Endpoint) })
	switch {
	case m.IsLearner:
		return fmt.Sprintf("member %s is still a learner", name)
	case at < 0:
		return fmt.Sprintf("member %s has not started", name)
	case !a.endpoints[at].Health:
		return fmt.Sprintf("member %s is unhealthy: %s", name, a.endpoints[at].Error)
	}
	return ""
}

func ask(ctx context.Context, exec kubeapi.Exec, pod *corev1.Pod) (*answer, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var list struct {
		Members []listedMember `json:"members"`
	}
	a := &answer{}
	var group errgroup.Group
	group.Go(func() error { return etcdctl(ctx, exec, pod, &list, "member", "list") })
	group.Go(func() error { return etcdctl(ctx, exec, pod, &a.endpoints, "endpoint", "health", "--cluster") })
	err := group.Wait()
	a.members = list.Members
	return a, err
}

// etcdctl uses the member's peer certificate, which kubeadm signs with the authority that etcd trusts for
// clients too. RKE2 has its settings in a file, and so cannot be asked.
func etcdctl(ctx context.Context, exec kubeapi.Exec, pod *corev1.Pod, result any, command ...string) error {
	endpoint, _, _ := strings.Cut(flagOf(pod, "advertise-client-urls"), ",")
	if endpoint == "" {
		return errCannotAsk
	}
	args := []string{"etcdctl", "--endpoints=" + endpoint, "--write-out=json", "--dial-timeout=3s", "--command-timeout=5s"}
	for _, pair := range [][2]string{{"cacert", "trusted-ca-file"}, {"cert", "peer-cert-file"}, {"key", "peer-key-file"}} {
		if value := flagOf(pod, pair[1]); value != "" {
			args = append(args, "--"+pair[0]+"="+value)
		}
	}
	out, err := exec(ctx, kubeapi.Command{Namespace: pod.Namespace, Pod: pod.Name, Container: pod.Spec.Containers[0].Name, Args: append(args, command...)})
	const notFound = "executable file not found"
	switch {
	case apierrors.IsForbidden(err), strings.Contains(fmt.Sprint(err, string(out.Stdout), string(out.Stderr)), notFound):
		return errCannotAsk
	case err != nil:
		return err
	}
	// The exit code is 1 if a member is unhealthy, and the answer is complete all the same.
	if json.Unmarshal(out.Stdout, result) != nil {
		lines := bytes.Split(bytes.TrimSpace(out.Stderr), []byte("\n"))
		return fmt.Errorf("`etcdctl %s` in pod %s/%s exited with code %d: %s", strings.Join(command, " "), pod.Namespace, pod.Name, out.ExitCode, lines[len(lines)-1])
	}
	return nil
}

// flagOf returns the value of one of etcd's flags, which kubeadm writes as --name=value. The last one counts.
func flagOf(pod *corev1.Pod, name string) (value string) {
	if pod == nil || len(pod.Spec.Containers) == 0 {
		return ""
	}
	for _, arg := range slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args) {
		if rest, is := strings.CutPrefix(arg, "--"+name+"="); is {
			value = rest
		}
	}
	return value
}
