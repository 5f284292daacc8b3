# Generated from the Helm chart by deploy/generate-manifests.
---
# Source: podledger/templates/restore.yaml
# Waits for a backup on its standard input. The image has no tar, so `kubectl cp` cannot bring one.
apiVersion: v1
kind: Pod
metadata:
  name: podledger-restore
  namespace: "podledger"
  labels:
    app.kubernetes.io/name: podledger
    app.kubernetes.io/instance: "podledger"
    app.kubernetes.io/component: restore
    app.kubernetes.io/version: "0.2.0"
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    runAsGroup: 65532
    runAsNonRoot: true
    runAsUser: 65532
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: restore
      image: "podledger:0.2.0"
      imagePullPolicy: IfNotPresent
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      resources:
        limits:
          memory: 1Gi
        requests:
          cpu: 100m
          memory: 256Mi
      args: [restore, "-", --db=/data/podledger.db]
      stdin: true
      stdinOnce: true
      volumeMounts:
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - name: data
      persistentVolumeClaim:
        claimName: "podledger"
    - name: tmp
      emptyDir: {}
