{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- $metadata := include "podledger.metadata" (list . "server" "") | fromYaml }}
  {{- toYaml (merge $metadata (dict "labels" .Values.serviceMonitor.labels)) | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "podledger.selector" (list . "server") | nindent 6 }}
  endpoints:
    - port: http
      path: {{ include "podledger.basePath" . }}/metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # The cluster label names the cluster that was scanned, not the one that Prometheus runs in.
      honorLabels: true
      authorization:
        credentials:
          name: {{ include "podledger.secretName" . | quote }}
          key: metrics-token
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- $metadata := include "podledger.metadata" (list . "server" "") | fromYaml }}
  {{- toYaml (merge $metadata (dict "labels" .Values.prometheusRule.labels)) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
