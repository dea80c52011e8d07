package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptrace"
	"net/url"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/version"
	"github.com/replank/replank/internal/kube/blocking"
	"github.com/replank/replank/internal/kube/install"
)

const (
	// requestTimeout bounds every request except watches.
	requestTimeout = 30 * time.Second
	// connectTimeout is how long the cluster may take to answer the first request.
	connectTimeout = 8 * time.Second
	// requestsPerSecond is high, since API Priority and Fairness protects the API server better than a
	// client-side limit would.
	requestsPerSecond = 500
)

var errNoAnswer = fmt.Errorf("no answer within %s", connectTimeout)

// restConfig returns the client configuration, and the name by which the user knows the cluster.
func restConfig(kubeconfig clientcmd.ClientConfig, context string) (*rest.Config, string, error) {
	raw, err := kubeconfig.RawConfig()
	if err != nil {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	config, err := kubeconfig.ClientConfig()
	if err != nil && !clientcmd.IsEmptyConfig(err) {
		return nil, "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	chosen := cmp.Or(context, raw.CurrentContext)
	// Without any kubeconfig, kubectl's loader falls back to localhost:8080.
	if err != nil || (chosen == "" && config.Host == clientcmd.ClusterDefaults.Server) {
		if len(raw.Contexts) > 0 {
			return nil, "", errors.New("the kubeconfig has no current context. Choose one with --context")
		}
		return nil, "", errors.New("no kubeconfig names a cluster. Set KUBECONFIG, or pass --kubeconfig")
	}
	config.QPS, config.Burst = requestsPerSecond, 2*requestsPerSecond
	config.UserAgent = "replank/" + version.Current().Version
	return config, cmp.Or(chosen, withoutUserinfo(config.Host)), nil
}

// serverVersion returns the API server's version. It fails quickly, and with an explanation, if the cluster
// cannot be reached.
func serverVersion(ctx context.Context, config *rest.Config) (string, error) {
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return "", fmt.Errorf("use the kubeconfig: %w", err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The timeout starts when the connection is made, since a credential plugin runs before that and may be
	// waiting for the user to log in.
	timer := time.AfterFunc(time.Hour, func() { cancel(errNoAnswer) })
	defer timer.Stop()
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { timer.Reset(connectTimeout) }})

	result, err := blocking.Call(ctx, func() (rest.Result, error) {
		result := api.RESTClient().Get().AbsPath("/version").Timeout(time.Hour).MaxRetries(0).Do(traced)
		return result, result.Error()
	})
	if cause := context.Cause(ctx); err != nil && cause != nil {
		err = cause
	}
	if err != nil {
		return "", explainConnectError(config.Host, err)
	}
	var info kubeversion.Info
	if body, _ := result.Raw(); json.Unmarshal(body, &info) != nil || info.GitVersion == "" {
		return "", fmt.Errorf("%s is not a Kubernetes API server. Check the kubeconfig", withoutUserinfo(config.Host))
	}
	return info.GitVersion, nil
}

func explainConnectError(host string, err error) error {
	host = withoutUserinfo(host)
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	var answer apierrors.APIStatus
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s rejected your credentials (Unauthorized). Log in again, or check the kubeconfig", host)
	case errors.As(err, &answer):
		// The body is left out, since it may be a whole HTML page from a proxy.
		return fmt.Errorf("the cluster at %s answered with HTTP status %d when asked for its version. Check the kubeconfig, and any proxy on the way", host, answer.Status().Code)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("the cluster at %s is not trusted: %w. Check the certificate authority in the kubeconfig", host, err)
	default:
		return fmt.Errorf("cannot reach the cluster at %s: %w. Check the network and the kubeconfig", host, err)
	}
}

func withoutUserinfo(host string) string {
	u, err := url.Parse(host)
	if err != nil || u.User == nil {
		return host
	}
	u.User = nil
	return u.String()
}

// NewScheme returns the built-in kinds and replank's own.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))
}

// newMapper returns a static RESTMapper for the kinds that commands use. It avoids API discovery, which is
// slow during an outage and lags behind a new CRD.
func newMapper(scheme *runtime.Scheme) meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for kind := range scheme.AllKnownTypes() {
		switch kind.Kind {
		case "Pod", "DaemonSet", "Deployment", "ConfigMap", "Service", "Ingress", "HorizontalPodAutoscaler", "PersistentVolumeClaim", "PodDisruptionBudget", "Lease",
			"StatefulSet", "ReplicaSet", "Job", "Event", "ResourceQuota":
			mapper.Add(kind, meta.RESTScopeNamespace)
		case "Node", "PersistentVolume", "VolumeAttachment", "CustomResourceDefinition", "SelfSubjectAccessReview", "NodeRoll", "NodeReplacement", "NodeHold",
			"WorkerPool", "ClusterAddon", "ZFSPool", "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "Namespace":
			mapper.Add(kind, meta.RESTScopeRoot)
		}
	}
	// An inventory reads these kinds of other tools.
	karpenter := schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}
	mapper.Add(karpenter.WithKind("NodePool"), meta.RESTScopeRoot)
	mapper.Add(karpenter.WithKind("NodeClaim"), meta.RESTScopeRoot)
	mapper.Add(schema.GroupVersionKind{Group: "upgrade.cattle.io", Version: "v1", Kind: "Plan"}, meta.RESTScopeNamespace)
	return mapper
}

// A splitClient has a timeout on everything but its watches.
type splitClient struct {
	ctrlclient.Client
	untimed ctrlclient.WithWatch
}

func (c splitClient) Watch(ctx context.Context, list ctrlclient.ObjectList, opts ...ctrlclient.ListOption) (watch.Interface, error) {
	return c.untimed.Watch(ctx, list, opts...)
}

// newAPI returns a client that uses untimed for watches, and timed for all other requests.
func newAPI(timed, untimed *rest.Config) (ctrlclient.WithWatch, error) {
	scheme, err := NewScheme()
	if err != nil {
		return nil, err
	}
	options := ctrlclient.Options{Scheme: scheme, Mapper: newMapper(scheme)}
	var api splitClient
	if api.Client, err = ctrlclient.New(timed, options); err == nil {
		api.untimed, err = ctrlclient.NewWithWatch(untimed, options)
	}
	if err != nil {
		return nil, fmt.Errorf("set up the client: %w", err)
	}
	api.Client = install.Strict(api.Client)
	return api, nil
}
