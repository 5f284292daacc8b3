{{- if not .Values.existingSecret }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace (include "podledger.name" .)).data | default dict }}
{{- $keys := list "push-token" }}
{{- if not .Values.push.url }}
{{- $keys = concat $keys (list "password" "metrics-token" "read-token") }}
{{- range .Values.otherClusters }}{{ $keys = append $keys (printf "push-token-%s" .) }}{{ end }}
{{- end }}
{{- with .Values.push.token }}{{ $_ := set $data "push-token" (b64enc .) }}{{ end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "podledger.metadata" (list . "credentials" "") | nindent 2 }}
data:
  {{- range $keys }}
  {{ . }}: {{ get $data . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
