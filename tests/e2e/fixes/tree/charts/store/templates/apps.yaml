{{- range $part := list "reader" "writer" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $part }}
spec:
  selector:
    matchLabels: {app: {{ $.Release.Name }}-{{ $part }}}
  template:
    metadata:
      labels: {app: {{ $.Release.Name }}-{{ $part }}}
      annotations: {restart: {{ randAlpha 8 | quote }}}
    spec:
      containers:
        - name: app
          image: app:1
          resources: {{ toJson (index $.Values $part).resources }}
{{- end }}
