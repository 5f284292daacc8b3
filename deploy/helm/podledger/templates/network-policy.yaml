{{- if .Values.networkPolicy.enabled }}
{{- $release := omit (include "podledger.selector" (list . "any") | fromYaml) "app.kubernetes.io/component" }}
# Only the server has a port named http, so nothing reaches the scanner or the watcher.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "podledger.metadata" (list . "server" "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml $release | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: http
      from:
        {{- toYaml (prepend .Values.networkPolicy.from (dict "podSelector" (dict "matchLabels" $release))) | nindent 8 }}
{{- end }}
