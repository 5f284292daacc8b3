{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "podledger.metadata" (list $ "server" "") | nindent 2 }}
  {{- $annotations := deepCopy .annotations }}
  {{- /* ingress-nginx would refuse pushes beyond 1 MB. */}}
  {{- if $.Values.otherClusters }}{{ $_ := merge $annotations (dict "nginx.ingress.kubernetes.io/proxy-body-size" "256m") }}{{ end }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ quote .tlsSecret }}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: {{ include "podledger.basePath" $ | default "/" }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "podledger.name" $ }}
                port: {name: http}
{{- end }}
{{- end }}
