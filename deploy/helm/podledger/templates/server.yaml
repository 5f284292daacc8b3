{{- if not .Values.push.url }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podledger.metadata" (list . "server" "") | nindent 2 }}
spec:
  # SQLite needs all its users on one host.
  replicas: {{ ternary 0 1 .Values.restore }}
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "podledger.selector" (list . "server") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "podledger.podLabels" (list . "server") | nindent 8 }}
      annotations:
        {{- $checksum := print (include "podledger.config" .) .Values.caCertificates .Values.push.token | sha256sum }}
        {{- toYaml (merge (dict "checksum/config" $checksum) .Values.podAnnotations) | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "podledger.pod" . | nindent 6 }}
      containers:
        - name: server
          {{- include "podledger.container" (list . .Values.server) | nindent 10 }}
          args:
            {{- toYaml (prepend .Values.server.extraArgs "serve") | nindent 12 }}
          env:
            {{- include "podledger.serverEnv" . | trim | nindent 12 }}
            {{- with .Values.server.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          # An upgrade migrates the database before the server listens.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/podledger, readOnly: true}
            {{- include "podledger.caMount" . | trim | nindent 12 }}
      volumes:
        {{- include "podledger.dataVolumes" . | nindent 8 }}
        - name: config
          configMap:
            name: {{ include "podledger.name" . }}
        {{- include "podledger.caVolume" . | trim | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "podledger.metadata" (list . "server" "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "podledger.selector" (list . "server") | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.service.port }}, targetPort: http}
{{- with .Values.persistence }}
{{- if and .enabled (not .existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "podledger.metadata" (list $ "server" "") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .size }}
{{- end }}
{{- end }}
{{- end }}
