{{- range .Values.tolerations }}
{{- if and (not .key) (has (.effect | default "") (list "" "NoSchedule")) }}
{{- fail "tolerations: one without a key lets the operator return to the node that it is draining. Name each taint's key" }}
{{- end }}
{{- end }}
{{- $guard := .Values.guard | default dict }}
{{- $guardPolicy := and $guard.enabled $guard.policy -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: replank
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "replank.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # A new version that does not start leaves the old one running.
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "replank.selector" "operator" | nindent 6 }}
  template:
    metadata:
      {{- $labels := merge (include "replank.selector" "operator" | fromYaml) (include "replank.labels" . | fromYaml) .Values.podLabels }}
      {{- if .Values.azure.clientID }}{{ $_ := set $labels "azure.workload.identity/use" "true" }}{{ end }}
      labels:
        {{- toYaml $labels | nindent 8 }}
      annotations:
        {{- /* The clouds' webhooks read the service account only when a pod is made. */}}
        {{- $identity := list .Values.aws .Values.azure .Values.google .Values.serviceAccount | toJson | sha256sum }}
        {{- merge (dict "checksum/identity" $identity) .Values.podAnnotations | toYaml | nindent 8 }}
        {{- with $guardPolicy }}
        checksum/guard-policy: {{ toJson . | sha256sum }}
        {{- end }}
    spec:
      serviceAccountName: replank
      # The image names the user, so that OpenShift may choose another.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # A spread that could refuse a node would block the roll of a small pool.
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "replank.selector" "operator" | nindent 14 }}
        {{- end }}
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toYaml | nindent 8 }}
      {{- range $field := list "affinity" "tolerations" "priorityClassName" "imagePullSecrets" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "replank.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            - --log-format={{ .Values.logFormat }}
            - --retention={{ .Values.retention }}
            {{- with .Values.clusterName }}
            - {{ print "--cluster-name=" . | replace "$" "$$" | quote }}
            {{- end }}
            {{- with .Values.provider }}
            - {{ print "--provider=" . | quote }}
            {{- end }}
            {{- if .Values.clusterAPI.secretName }}
            - --capi-kubeconfig=/etc/replank/cluster-api/kubeconfig
            {{- end }}
            {{- if $guard.enabled }}
            - --guard
            - --guard-assume={{ $guard.assume | default "remove" }}
            {{- end }}
            {{- if $guardPolicy }}
            - --guard-policy=/etc/replank/guard/policy.yaml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with concat (include "replank.operatorEnv" . | fromYamlArray) .Values.env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          {{- if $guard.enabled }}
            - {name: guard, containerPort: 9443}
          {{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
          # The API server goes on calling a pod for a moment after its deletion.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          {{- end }}
          {{- include "replank.probes" . | nindent 10 }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- $mounts := include "replank.operatorMounts" . | fromYamlArray }}
          {{- $volumes := include "replank.operatorVolumes" . | fromYamlArray }}
          {{- if $guardPolicy }}
          {{- $mounts = append $mounts (dict "name" "guard" "mountPath" "/etc/replank/guard" "readOnly" true) }}
          {{- $volumes = append $volumes (dict "name" "guard" "configMap" (dict "name" "replank-guard")) }}
          {{- end }}
          {{- with concat $mounts .Values.extraVolumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with concat $volumes .Values.extraVolumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
