image:
  # Build it from deploy/Dockerfile, and push it where your cluster pulls from.
  repository: byleave
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

database:
  # A Secret of yours that holds the postgres:// URL under `key`.
  secret: byleave-database
  key: url
  # A Secret with `ca.crt`, for a URL that ends in
  # ?sslmode=verify-full&sslrootcert=/etc/byleave/database/ca.crt
  caSecret: ""

# A Secret with `admin-token` and `service-key`, each of at least 32 characters. If this is empty,
# `helm install` makes one and upgrades keep it. Name your own if you use `helm template`.
credentialsSecret: ""

# config.toml. With an ingress, its host stands in for `public_url`.
config: ""
# A Secret with the key `config.toml`, in place of `config`, for settings that hold a webhook's secret.
configSecret: ""
# A Secret with the key `client-secret`, for [oidc].
oidcSecret: ""

# A Secret with `tls.crt`, `tls.key` and `ca.crt`, whose certificate names RELEASE-gateway,
# RELEASE-registry and so on. With it every service speaks TLS; without it, plaintext.
tlsSecret: ""

ingress:
  enabled: false
  className: ""
  host: ""
  # The certificate that clients see.
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Who may reach the gateway, as a NetworkPolicy's `from`. Empty means anyone.
  gatewayFrom: []
  # Who may read metrics, likewise.
  metricsFrom: []

metrics:
  # With `tlsSecret` the port listens even without this, for the readiness probe.
  enabled: true
  # These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
  podMonitor: { enabled: false, labels: {} }
  # files/alerts.yaml, as a PrometheusRule.
  alerts: { enabled: false, labels: {} }
  # files/dashboard.json, as a ConfigMap with the labels that Grafana's sidecar looks for.
  dashboard: { enabled: false, labels: { grafana_dashboard: "1" } }

# More variables for every container, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: []

# What each service gets, unless its entry in `services` says otherwise.
defaults:
  # With autoscaling, the least number.
  replicas: 2
  autoscaling:
    enabled: true
    maxReplicas: 3
    cpuPercent: 70
  # Each pod has one more, to listen. With every service at its maximum, plus one pod that starts and
  # one that drains, these values take 90 of the 97 connections that a default PostgreSQL gives.
  databaseConnections: 3
  resources:
    requests: { cpu: 100m, memory: 64Mi }
    limits: { memory: 512Mi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

services:
  gateway: { databaseConnections: 2 }
  registry: { databaseConnections: 2 }
  gate: {}
  permission: {}
  session: {}
