package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	admissionreview "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/replank/replank/api/v1alpha1"
)

const (
	// cordonCheckTimeout bounds the one read that the webhook may make.
	cordonCheckTimeout = time.Second
	writeTimeout       = 10 * time.Second
)

// A webhook judges evictions. It never fails a request: it allows the eviction, or refuses it with 429, which
// is how a PodDisruptionBudget does, and the only answer that every drainer retries.
type webhook struct {
	memory  *memory
	holds   *holds
	direct  client.Reader
	metrics *metrics
	// writes lets the evictions of one drain share the write of their hold.
	writes singleflight.Group
}

func newWebhook(memory *memory, holds *holds, direct client.Reader, metrics *metrics) *webhook {
	return &webhook{memory: memory, holds: holds, direct: direct, metrics: metrics}
}

// Handle implements admission.Handler.
func (w *webhook) Handle(ctx context.Context, request admission.Request) admission.Response {
	node := w.drainedNode(ctx, request)
	if node == nil {
		return admission.Allowed("")
	}
	drainer, hold := request.UserInfo.Username, w.memory.holdOf(node.Name)
	removal := w.holds.opts.forRemoval(node, drainer)
	cleared := w.memory.cleared(node, removal) && !w.memory.keeps(node.Name, request.Namespace+"/"+request.Name)
	// The command or the holder for whom we have stopped a node may drain it again, and would wait for itself.
	if hold == nil && !surelyRemoved(node, drainer) && w.memory.cleared(node, false) {
		cleared = true
	}
	switch {
	case hold == nil && !cleared:
		w.write(ctx, node.Name, func(ctx context.Context) error {
			return w.holds.open(ctx, node, cmp.Or(removalTaint(node), drainer), removal)
		})
	case hold != nil && removal && !hold.Spec.Remove && hold.DeletionTimestamp == nil:
		w.write(ctx, node.Name, func(ctx context.Context) error {
			return w.holds.end(ctx, hold, "the node is now drained for its removal")
		})
	case hold != nil && w.holds.renewalDue(hold):
		w.write(ctx, node.Name, func(ctx context.Context) error { return w.holds.renew(ctx, hold) })
	}
	if cleared {
		return admission.Allowed("")
	}
	w.metrics.refused.Inc()
	return admission.Response{AdmissionResponse: admissionreview.AdmissionResponse{Result: &metav1.Status{
		Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: refusal(node, hold, removal && !surelyRemoved(node, drainer)),
	}}}
}

// drainedNode returns the pod's Node, if it holds replicas and the eviction is a part of somebody else's drain.
func (w *webhook) drainedNode(ctx context.Context, request admission.Request) *corev1.Node {
	pod, node := w.memory.nodeOf(types.NamespacedName{Namespace: request.Namespace, Name: request.Name})
	if node == nil || !guarded(node) || pod.IsOperator() || ptr.Deref(request.DryRun, false) || neverDrains(request.UserInfo.Username) {
		return nil
	}
	var eviction policyv1.Eviction
	if json.Unmarshal(request.Object.Raw, &eviction) == nil && eviction.DeleteOptions != nil && len(eviction.DeleteOptions.DryRun) > 0 {
		return nil
	}
	if beingDrained(node) {
		return node
	}
	// A drain's first evictions follow its cordon by milliseconds, and can overtake the watch. If the API server
	// does not answer at once, memory decides.
	ctx, cancel := context.WithTimeout(ctx, cordonCheckTimeout)
	defer cancel()
	fresh := &corev1.Node{}
	if w.direct.Get(ctx, client.ObjectKeyFromObject(node), fresh) == nil && beingDrained(fresh) {
		return fresh
	}
	return nil
}

// write changes a node's hold in the background, so that the answer does not wait for it. If it fails, the
// drainer's next try repeats it.
func (w *webhook) write(ctx context.Context, node string, change func(context.Context) error) {
	w.writes.DoChan(node, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
		defer cancel()
		if err := change(ctx); err != nil {
			w.holds.log.Error(err, "A hold cannot be stored", "node", node)
		}
		return struct{}{}, nil
	})
}

// refusal says why an eviction waits. assumed means that the drain is only taken to be for a removal.
func refusal(node *corev1.Node, hold *v1alpha1.NodeHold, assumed bool) string {
	message := "node " + node.Name + " holds replicas, so its drain waits for storage"
	if hold != nil && hold.Status.Wait != nil {
		message += ": " + strings.TrimSuffix(hold.Status.Wait.Message, ".")
		if remedy := hold.Status.Wait.Remedy; remedy != "" && !strings.HasPrefix(remedy, "Nothing to do") {
			message += ". " + strings.TrimSuffix(remedy, ".")
		}
	}
	message += ". See `kubectl get nodehold " + holdName(node.Name) + "`."
	if assumed {
		message += fmt.Sprintf(" Its data is moved off first. If the node comes back with its disks, say so with `kubectl annotate --overwrite node %s %s=%s`.",
			node.Name, v1alpha1.DrainAnnotation, v1alpha1.DrainForReboot)
	}
	return message
}
