{{- if not .Values.push.url }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podledger.metadata" (list . "server" "") | nindent 2 }}
data:
  config.yaml: |
    {{- include "podledger.config" . | nindent 4 }}
{{- end }}
{{- with .Values.caCertificates }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podledger.metadata" (list $ "credentials" "-ca") | nindent 2 }}
data:
  ca.crt: {{ quote . }}
{{- end }}
