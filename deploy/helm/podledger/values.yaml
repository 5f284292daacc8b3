# docs/install.md explains the common cases. Unknown keys are refused (values.schema.json).

# This cluster's name in the report. A new name starts a new history.
cluster: default
# The server refuses a scan of another cluster under this name. After rebuilding it, set this for one scan.
rebuilt: false
# Other clusters that may push to this server. Each gets a token, in the Secret's key push-token-NAME.
otherClusters: []

image:
  repository: podledger
  tag: "" # the chart's appVersion
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret with the keys push-token, password (in that access mode) and metrics-token (for the ServiceMonitor).
# Without one, the chart generates them and keeps them across upgrades. Argo CD needs one.
existingSecret: ""

# Scanner-only mode: with a url, no server is installed, and this cluster reports to that one.
push:
  url: ""
  token: "" # or the key push-token of existingSecret

# Namespace-scoped mode: read only these namespaces, with a Role in each.
scope:
  namespaces: []
  # Also read nodes, volumes and priority classes, without which placement is not judged. Needs a ClusterRole.
  clusterObjects: false

# Where people open the report, for links in mail and alerts, and for OpenID Connect. By default, the Ingress's address.
publicUrl: ""
# To serve below a path, such as /podledger. By default, the path of publicUrl.
basePath: ""

# These sections go into the server's config file as written: see docs/configuration.md.
access:
  mode: password # password, oidc, proxy or none
mail: {}
alerts: {}
metrics: {}
teams: {}
retention: {}
# Any other key of the config file.
config: {}

# Credentials that others issue, each as {name: SECRET, key: KEY}.
secretRefs:
  oidcClientSecret: {}
  smtpPassword: {}
  smtpClientSecret: {} # for mail.smtp.oauth
  prometheusToken: {}
  prometheusPassword: {}
  # By the variable that a route names in url_env or secret_env: {SLACK_URL: {name: slack, key: url}}.
  alerts: {}

# PEM certificates to trust besides the public ones: for the server, Prometheus, SMTP and OpenID Connect.
caCertificates: ""

prometheus:
  url: ""
  user: ""
  clusterLabel: "" # NAME=VALUE, where one Prometheus holds several clusters
  headers: {}

logs:
  format: json
  level: info

scanner:
  schedule: "*/5 * * * *"
  deadlineSeconds: 288
  firstScan:
    enabled: true
    # Leave unset under Argo CD, which would create the Job again.
    ttlSecondsAfterFinished: null
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  extraArgs: []
  extraEnv: []

watcher:
  enabled: true
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 512Mi}
  extraArgs: []
  extraEnv: []

server:
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  extraArgs: []
  extraEnv: []

persistence:
  # Without it, the history ends with the pod.
  enabled: true
  size: 5Gi
  storageClass: "" # the default class; SQLite needs block storage, not NFS
  existingClaim: ""

# Stops the server, and starts a pod that waits for a backup: see docs/operations.md.
restore: false

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  # Set if TLS ends before the Ingress, or it uses a default certificate.
  https: false
  annotations: {}

networkPolicy:
  enabled: false
  # Who may reach the server besides this release's own pods: the Ingress controller and Prometheus, say.
  from: []

serviceMonitor:
  enabled: false
  interval: 1m
  labels: {}

# The alerts of files/alerts.yaml, and with metrics.workloads those of files/workload-alerts.yaml, for the Prometheus Operator.
prometheusRule:
  enabled: false
  labels: {}

# files/dashboard.json, in a ConfigMap that Grafana's sidecar finds by its labels. It turns metrics.workloads on.
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# For all pods.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

fullnameOverride: ""
