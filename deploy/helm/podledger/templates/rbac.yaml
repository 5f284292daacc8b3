{{- $rules := .Files.Get "files/rules.yaml" | fromYaml }}
{{- $scope := .Values.scope }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podledger.metadata" (list . "scanner" "-scanner") | nindent 2 }}
{{- if not $scope.namespaces }}
{{ include "podledger.role" (list . "" (concat $rules.namespaced $rules.cluster)) }}
{{- else if $scope.clusterObjects }}
{{ include "podledger.role" (list . "" $rules.cluster) }}
{{- end }}
{{- range $scope.namespaces }}
{{ include "podledger.role" (list $ . $rules.namespaced) }}
{{- end }}

{{- /* A role and its binding. Takes (list $ NAMESPACE RULES); no namespace makes a ClusterRole. */}}
{{- define "podledger.role" -}}
{{- $root := first . }}
{{- $namespace := index . 1 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- /* These live outside the release's namespace, so its name keeps two installs apart. */}}
{{- $name := printf "%s:%s" $root.Release.Namespace (include "podledger.name" $root) }}
{{- $metadata := dict "name" $name "labels" (include "podledger.labels" (list $root "scanner") | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml (last .) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "podledger.name" $root }}-scanner
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}
