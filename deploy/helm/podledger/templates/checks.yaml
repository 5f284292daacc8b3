{{- /* What the schema cannot say well: values that only go together. */ -}}
{{- $values := .Values -}}
{{- if $values.push.url -}}
  {{- if not (or $values.push.token $values.existingSecret) -}}
    {{- fail "push.url needs the token that the server issued for this cluster: set push.token or existingSecret" -}}
  {{- end -}}
  {{- if or $values.ingress.enabled $values.serviceMonitor.enabled $values.mail $values.alerts $values.otherClusters $values.restore -}}
    {{- fail "with push.url no server is installed: set ingress, serviceMonitor, mail, alerts, otherClusters and restore where the server runs" -}}
  {{- end -}}
{{- end -}}
{{- if and $values.push.token $values.existingSecret -}}
  {{- fail "set push.token or existingSecret, not both" -}}
{{- end -}}
{{- if has $values.cluster $values.otherClusters -}}
  {{- fail (printf "otherClusters names this cluster itself (%s)" $values.cluster) -}}
{{- end -}}
{{- if and $values.ingress.enabled (not $values.ingress.host) -}}
  {{- fail "ingress.enabled needs ingress.host" -}}
{{- end -}}
{{- if and (eq $values.access.mode "oidc") (not (and $values.access.oidc (include "podledger.publicUrl" .))) -}}
  {{- fail "access.mode=oidc needs access.oidc, and publicUrl or an Ingress" -}}
{{- end -}}
{{- if and $values.access.oidc (not (or $values.access.oidc.allowed_groups $values.access.oidc.allowed_domains $values.access.rights)) -}}
  {{- fail "access.oidc needs allowed_groups or allowed_domains, or access.rights" -}}
{{- end -}}
{{- if and (eq $values.access.mode "proxy") (not $values.access.proxy) -}}
  {{- fail "access.mode=proxy needs access.proxy.from" -}}
{{- end -}}
{{- if and $values.access.rights (not (has $values.access.mode (list "oidc" "proxy"))) -}}
  {{- fail "access.rights needs the access.mode oidc or proxy" -}}
{{- end -}}
{{- if and $values.networkPolicy.enabled (or $values.ingress.enabled $values.serviceMonitor.enabled) (not $values.networkPolicy.from) -}}
  {{- fail "the NetworkPolicy would shut out the Ingress controller and Prometheus: list them in networkPolicy.from" -}}
{{- end -}}
{{- $variables := keys ($values.secretRefs.alerts | default dict) -}}
{{- range $values.server.extraEnv }}{{ $variables = append $variables .name }}{{ end -}}
{{- range $index, $route := ($values.alerts).routes -}}
  {{- range $variable := compact (list $route.url_env $route.secret_env) -}}
    {{- if not (has $variable $variables) -}}
      {{- fail (printf "alerts.routes[%d] needs the variable %s: set secretRefs.alerts.%s" $index $variable $variable) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $index, $token := $values.access.tokens -}}
  {{- if not (has $token.token_env $variables) -}}
    {{- fail (printf "access.tokens[%d] needs the variable %s: add it to server.extraEnv" $index $token.token_env) -}}
  {{- end -}}
{{- end -}}
{{- if and $values.restore (not $values.persistence.enabled) -}}
  {{- fail "restore needs persistence.enabled" -}}
{{- end -}}
