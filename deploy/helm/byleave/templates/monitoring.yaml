{{- $metrics := .Values.metrics }}
{{- $id := list . "monitoring" }}
{{- if and (not $metrics.enabled) (or $metrics.podMonitor.enabled $metrics.alerts.enabled) }}
{{- fail "metrics.podMonitor and metrics.alerts need metrics.enabled" }}
{{- end }}
{{- if $metrics.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "byleave.metadataWith" (list $id $metrics.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: byleave
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
{{- if $metrics.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "byleave.metadataWith" (list $id $metrics.alerts.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "byleave.metadataWith" (list $id $metrics.dashboard.labels) | nindent 2 }}
data:
  byleave.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
