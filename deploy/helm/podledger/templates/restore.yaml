{{- if .Values.restore }}
# Waits for a backup on its standard input. The image has no tar, so `kubectl cp` cannot bring one.
apiVersion: v1
kind: Pod
metadata:
  {{- include "podledger.metadata" (list . "restore" "-restore") | nindent 2 }}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "podledger.pod" . | nindent 2 }}
  containers:
    - name: restore
      {{- include "podledger.container" (list . .Values.server) | nindent 6 }}
      args: [restore, "-", --db=/data/podledger.db]
      stdin: true
      stdinOnce: true
      volumeMounts:
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
  volumes:
    {{- include "podledger.dataVolumes" . | nindent 4 }}
{{- end }}
