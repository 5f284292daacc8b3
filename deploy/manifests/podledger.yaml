# Generated from the Helm chart by deploy/generate-manifests.
---
# Source: podledger/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podledger-scanner
  namespace: "podledger"
  labels:
    app.kubernetes.io/name: podledger
    app.kubernetes.io/instance: "podledger"
    app.kubernetes.io/component: scanner
    app.kubernetes.io/version: "0.2.0"
---
# Source: podledger/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: podledger
  namespace: "podledger"
  labels:
    app.kubernetes.io/name: podledger
    app.kubernetes.io/instance: "podledger"
    app.kubernetes.io/component: server
    app.kubernetes.io/version: "0.2.0"
data:
  config.yaml: |
    access:
      mode: password
---
# Source: podledger/templates/server.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: podledger
  namespace: "podledger"
  labels:
    app.kubernetes.io/name: podledger
    app.kubernetes.io/instance: "podledger"
    app.kubernetes.io/component: server
    app.kubernetes.io/version: "0.2.0"
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: "5Gi"
---
# Source: podledger/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: scanner
    app.kubernetes.io/instance: podledger
    app.kubernetes.io/name: podledger
    app.kubernetes.io/version: 0.2.0
  name: podledger:podledger
rules:
  - apiGroups:
    - ""
    resources:
    - pods
    - events
    verbs:
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - limitranges
    - persistentvolumeclaims
    - resourcequotas
    verbs:
    - list
  - apiGroups:
    - apps
    resources:
    - deployments
    - replicasets
    - statefulsets
    - daemonsets
    verbs:
    - list
  - apiGroups:
    - batch
    resources:
    - jobs
    - cronjobs
    verbs:
    - list
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - list
  - apiGroups:
    - autoscaling.k8s.io
    resources:
    - verticalpodautoscalers
    verbs:
    - list
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - list
  - apiGroups:
    - keda.sh
    resources:
    - scaledobjects
    verbs:
    - list
  - apiGroups:
    - metrics.k8s.io
    resources:
    - pods
    verbs:
    - list
  - apiGroups:
    - ""
    resources:
    - nodes
    - namespaces
    - persistentvolumes
    verbs:
    - list
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - list
  - apiGroups:
    - node.k8s.io
    resources:
    - runtimeclasses
    verbs:
    - list
  - apiGroups:
    - storage.k8s.io
    resources:
    - storageclasses
    verbs:
    - list
  - apiGroups:
    - karpenter.sh
    resources:
    - nodepools
    verbs:
    - list
---
# Source: podledger/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: scanner
    app.kubernetes.io/instance: podledger
    app.kubernetes.io/name: podledger
    app.kubernetes.io/version: 0.2.0
  name: podledger:podledger
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "podledger:podledger"
subjects:
  - kind: ServiceAccount
    name: podledger-scanner
    namespace: "podledger"
---
# Source: podledger/templates/server.yaml
apiVersion: v1
kind: Service
metadata:
  name: podledger
  namespace: "podledger"
  labels:
    app.kubernetes.io/name: podledger
    app.kubernetes.io/instance: "podledger"
    app.kubernetes.io/component: server
    app.kubernetes.io/version: "0.2.0"
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: podledger
    app.kubernetes.io/instance: "podledger"
    app.kubernetes.io/component: server
  ports:
    - {name: http, port: 80, targetPort: http}
---
# Source: podledger/templates/server.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podledger
  namespace: "podledger"
  labels:
    app.kubernetes.io/name: podledger
    app.kubernetes.io/instance: "podledger"
    app.kubernetes.io/component: server
    app.kubernetes.io/version: "0.2.0"
spec:
  # SQLite needs all its users on one host.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: podledger
      app.kubernetes.io/instance: "podledger"
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/instance: podledger
        app.kubernetes.io/name: podledger
      annotations:
        checksum/config: d2f6bfe38824c7f83f8ab44385c0e5b63c733ecbe73cbae492b526e5fb2552e6
    spec:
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
        - name: server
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
          args:
            - serve
          env:
            - name: PODLEDGER_LOG_FORMAT
              value: "json"
            - name: PODLEDGER_LOG_LEVEL
              value: "info"
            - name: PODLEDGER_LISTEN
              value: "0.0.0.0:8080"
            - name: PODLEDGER_DB
              value: "/data/podledger.db"
            - name: PODLEDGER_CONFIG
              value: "/etc/podledger/config.yaml"
            - name: TOKEN_0
              valueFrom:
                secretKeyRef:
                  key: push-token
                  name: podledger
            - name: PODLEDGER_PUSH_TOKENS
              value: "default=$(TOKEN_0)"
            - name: PODLEDGER_PASSWORD
              valueFrom:
                secretKeyRef:
                  key: password
                  name: podledger
            - name: PODLEDGER_METRICS_TOKEN
              valueFrom:
                secretKeyRef:
                  key: metrics-token
                  name: podledger
                  optional: true
            - name: PODLEDGER_READ_TOKEN
              valueFrom:
                secretKeyRef:
                  key: read-token
                  name: podledger
                  optional: true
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
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: "podledger"
        - name: tmp
          emptyDir: {}
        - name: config
          configMap:
            name: podledger
---
# Source: podledger/templates/watcher.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podledger-watcher
  namespace: "podledger"
  labels:
    app.kubernetes.io/name: podledger
    app.kubernetes.io/instance: "podledger"
    app.kubernetes.io/component: watcher
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: podledger
      app.kubernetes.io/instance: "podledger"
      app.kubernetes.io/component: watcher
  template:
    metadata:
      labels:
        app.kubernetes.io/component: watcher
        app.kubernetes.io/instance: podledger
        app.kubernetes.io/name: podledger
    spec:
      serviceAccountName: podledger-scanner
      automountServiceAccountToken: true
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
        - name: watcher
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
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 128Mi
          args:
            - watch
          env:
            - name: PODLEDGER_LOG_FORMAT
              value: "json"
            - name: PODLEDGER_LOG_LEVEL
              value: "info"
            - name: PODLEDGER_CLUSTER
              value: "default"
            - name: PODLEDGER_PUSH
              value: "http://podledger.podledger.svc:80"
            - name: PODLEDGER_PUSH_TOKEN
              valueFrom:
                secretKeyRef:
                  key: push-token
                  name: podledger
            - name: PODLEDGER_RETRY_FOR
              value: "10m"
---
# Source: podledger/templates/scanner.yaml
# Not a Helm hook, which would make the install wait and which plain manifests lack. A Job's pod cannot be
# changed, so a changed scanner gets a new name, and with it a scan at once.
apiVersion: batch/v1
kind: Job
metadata:
  name: podledger-first-scan-be181982
  namespace: "podledger"
  labels:
    app.kubernetes.io/name: podledger
    app.kubernetes.io/instance: "podledger"
    app.kubernetes.io/component: scanner
    app.kubernetes.io/version: "0.2.0"
spec:
  # Long enough for the server's volume to be provisioned.
  activeDeadlineSeconds: 888
  backoffLimit: 4
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels:
        app.kubernetes.io/component: scanner
        app.kubernetes.io/instance: podledger
        app.kubernetes.io/name: podledger
    spec:
      serviceAccountName: podledger-scanner
      automountServiceAccountToken: true
      restartPolicy: Never
      terminationGracePeriodSeconds: 5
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
        - name: scanner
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
          args:
            - scan
          env:
            - name: PODLEDGER_LOG_FORMAT
              value: "json"
            - name: PODLEDGER_LOG_LEVEL
              value: "info"
            - name: PODLEDGER_CLUSTER
              value: "default"
            - name: PODLEDGER_PUSH
              value: "http://podledger.podledger.svc:80"
            - name: PODLEDGER_PUSH_TOKEN
              valueFrom:
                secretKeyRef:
                  key: push-token
                  name: podledger
            - name: PODLEDGER_TIMEOUT
              value: "144s"
            - name: PODLEDGER_PROMETHEUS_TIMEOUT
              value: "72s"
---
# Source: podledger/templates/scanner.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: podledger-scanner
  namespace: "podledger"
  labels:
    app.kubernetes.io/name: podledger
    app.kubernetes.io/instance: "podledger"
    app.kubernetes.io/component: scanner
    app.kubernetes.io/version: "0.2.0"
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 240
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 2
  jobTemplate:
    spec:
      activeDeadlineSeconds: 288
      # The scanner retries by itself, and the next run is minutes away.
      backoffLimit: 0
      template:
        metadata:
          labels:
            app.kubernetes.io/component: scanner
            app.kubernetes.io/instance: podledger
            app.kubernetes.io/name: podledger
        spec:
          serviceAccountName: podledger-scanner
          automountServiceAccountToken: true
          restartPolicy: Never
          terminationGracePeriodSeconds: 5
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
            - name: scanner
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
              args:
                - scan
              env:
                - name: PODLEDGER_LOG_FORMAT
                  value: "json"
                - name: PODLEDGER_LOG_LEVEL
                  value: "info"
                - name: PODLEDGER_CLUSTER
                  value: "default"
                - name: PODLEDGER_PUSH
                  value: "http://podledger.podledger.svc:80"
                - name: PODLEDGER_PUSH_TOKEN
                  valueFrom:
                    secretKeyRef:
                      key: push-token
                      name: podledger
                - name: PODLEDGER_TIMEOUT
                  value: "144s"
                - name: PODLEDGER_PROMETHEUS_TIMEOUT
                  value: "72s"
