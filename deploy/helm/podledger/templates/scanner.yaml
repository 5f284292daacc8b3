{{- $template := include "podledger.reader" (list . "scanner") }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "podledger.metadata" (list . "scanner" "-scanner") | nindent 2 }}
spec:
  schedule: {{ quote .Values.scanner.schedule }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 240
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 2
  jobTemplate:
    spec:
      activeDeadlineSeconds: {{ int .Values.scanner.deadlineSeconds }}
      # The scanner retries by itself, and the next run is minutes away.
      backoffLimit: 0
      template:
        {{- $template | nindent 8 }}
{{- with .Values.scanner.firstScan }}
{{- if .enabled }}
---
# Not a Helm hook, which would make the install wait and which plain manifests lack. A Job's pod cannot be
# changed, so a changed scanner gets a new name, and with it a scan at once.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "podledger.metadata" (list $ "scanner" (printf "-first-scan-%s" (sha256sum $template | trunc 8))) | nindent 2 }}
spec:
  # Long enough for the server's volume to be provisioned.
  activeDeadlineSeconds: {{ add (int $.Values.scanner.deadlineSeconds) 600 }}
  backoffLimit: 4
  {{- with .ttlSecondsAfterFinished }}
  ttlSecondsAfterFinished: {{ int . }}
  {{- end }}
  template:
    {{- $template | nindent 4 }}
{{- end }}
{{- end }}
