{{- /* `helm upgrade --reuse-values` from a chart without guard leaves it unset. */ -}}
{{- $guard := .Values.guard | default dict }}
{{- if $guard.enabled }}
{{- if lt (int .Values.replicas) 2 }}
{{- fail "guard.enabled needs replicas of at least 2: a drain may evict one, and the other has to answer meanwhile" }}
{{- end }}
{{- include "replank.grant" (dict "root" . "role" "guard") }}
{{- include "replank.grant" (dict "root" . "role" "guard-certificate" "namespaces" (list .Release.Namespace)) }}
---
# The operator issues the certificate, and keeps it here.
apiVersion: v1
kind: Secret
metadata:
  name: replank-guard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "replank.labels" . | nindent 4 }}
type: Opaque
---
apiVersion: v1
kind: Service
metadata:
  name: replank-guard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "replank.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "replank.selector" "operator" | nindent 4 }}
  ports:
    - {name: guard, port: 443, targetPort: guard}
---
# The operator fills in the caBundle. Deleting this object turns the guard off.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: replank-guard
  labels:
    {{- include "replank.labels" . | nindent 4 }}
webhooks:
  - name: evictions.replank.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: {{ .Release.Namespace | quote }}, name: replank-guard, path: /evictions}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    objectSelector:
      matchExpressions:
        - {key: replank.dev/own-eviction, operator: DoesNotExist}
    # The operator's own pods can be evicted even while it is down, whatever the failure policy.
    matchConditions:
      - name: not-the-operator
        expression: {{ printf "!(request.namespace == '%s' && request.name.startsWith('replank-'))" .Release.Namespace | quote }}
    sideEffects: NoneOnDryRun
    failurePolicy: {{ $guard.failurePolicy | default "Ignore" }}
    timeoutSeconds: 5
{{- with $guard.policy }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: replank-guard
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "replank.labels" $ | nindent 4 }}
data:
  policy.yaml: {{ toYaml . | quote }}
{{- end }}
---
# Removes the shields, the hooks and the holds while the operator still has its rights.
apiVersion: batch/v1
kind: Job
metadata:
  name: replank-guard-off
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "replank.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "replank.selector" "guard-off" | nindent 8 }}
    spec:
      serviceAccountName: replank
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toYaml | nindent 8 }}
      {{- range $field := list "tolerations" "imagePullSecrets" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: guard-off
          image: {{ include "replank.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - guard
            - "off"
            {{- if .Values.clusterAPI.secretName }}
            - --capi-kubeconfig=/etc/replank/cluster-api/kubeconfig
            {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- with include "replank.operatorMounts" . | fromYamlArray }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with include "replank.operatorVolumes" . | fromYamlArray }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
