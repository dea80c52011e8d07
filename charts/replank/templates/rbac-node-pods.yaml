{{- /* `helm upgrade --reuse-values` from a chart without nodePods leaves it unset. */ -}}
{{- $pods := .Values.nodePods | default dict }}
{{- if $pods.enabled }}
{{- include "replank.grant" (dict "root" . "role" "node-pods" "namespaces" (list ($pods.namespace | default "kube-system"))) }}
{{- end }}
