{{- if .Values.watcher.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podledger.metadata" (list . "watcher" "-watcher") | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "podledger.selector" (list . "watcher") | nindent 6 }}
  template:
    {{- include "podledger.reader" (list . "watcher") | nindent 4 }}
{{- end }}
