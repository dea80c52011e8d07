package production

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// webhooks answers for those of manifests/webhooks.yaml.
func (c *cluster) webhooks() http.Handler {
	mux := http.NewServeMux()
	handle := func(path, namespace, app string, handler admission.HandlerFunc) {
		webhook := &admission.Webhook{Handler: handler}
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			if !c.serving(namespace, "app", app) {
				http.Error(w, "no endpoints available for service "+app, http.StatusServiceUnavailable)
				return
			}
			webhook.ServeHTTP(w, r)
		})
	}
	handle("/gate", "policy", "gate", func(context.Context, admission.Request) admission.Response { return admission.Allowed("") })
	handle("/inject", "istio-system", "istiod", injectSidecar)
	handle("/drainer", "strimzi-drain-cleaner", "strimzi-drain-cleaner", c.cleanDrain)
	return mux
}

// cleanDrain follows Drain Cleaner's ValidatingWebhook.java. It denies a broker's
// eviction with code 500, and unless that was a dry run, asks the operator to move it.
func (c *cluster) cleanDrain(ctx context.Context, request admission.Request) admission.Response {
	var eviction policyv1.Eviction
	if err := json.Unmarshal(request.Object.Raw, &eviction); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	pod := &corev1.Pod{}
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: request.Name}, pod)
	if err != nil || pod.Labels["strimzi.io/kind"] != "Kafka" || !strings.HasSuffix(pod.Labels["strimzi.io/name"], "-kafka") {
		return admission.Allowed("")
	}
	if o := eviction.DeleteOptions; o != nil && o.Preconditions != nil && o.Preconditions.UID != nil && *o.Preconditions.UID != pod.UID {
		return admission.Allowed("")
	}
	if dryRun := request.DryRun != nil && *request.DryRun; !dryRun && pod.Annotations[rollAnnotation] != "true" {
		annotated := pod.DeepCopy()
		metav1.SetMetaDataAnnotation(&annotated.ObjectMeta, rollAnnotation, "true")
		if err := c.pods.Patch(ctx, pod, annotated); err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
	}
	denial := admission.Denied("The pod will be rolled by the Strimzi Cluster Operator")
	denial.Result.Code, denial.Result.Reason = http.StatusInternalServerError, ""
	return denial
}

// injectSidecar adds Istio's proxy as a native sidecar, with its emptyDir volumes.
func injectSidecar(_ context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	proxy := corev1.Container{Name: "istio-proxy", Image: "sandbox.invalid/proxyv2", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}
	mount := func(name, path string, medium corev1.StorageMedium) {
		proxy.VolumeMounts = append(proxy.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
		pod.Spec.Volumes = append(pod.Spec.Volumes, emptyDir(name, medium))
	}
	mount("workload-socket", "/var/run/secrets/workload-spiffe-uds", corev1.StorageMediumDefault)
	mount("credential-socket", "/var/run/secrets/credential-uds", corev1.StorageMediumDefault)
	mount("workload-certs", "/var/run/secrets/workload-spiffe-credentials", corev1.StorageMediumDefault)
	mount("istio-envoy", "/etc/istio/proxy", corev1.StorageMediumMemory)
	mount("istio-data", "/var/lib/istio/data", corev1.StorageMediumDefault)
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, proxy)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "security.istio.io/tlsMode", "istio")
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "sidecar.istio.io/status",
		`{"initContainers":["istio-proxy"],"volumes":["workload-socket","credential-socket","workload-certs","istio-envoy","istio-data"],"revision":"default"}`)
	injected, err := json.Marshal(pod)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(request.Object.Raw, injected)
}
