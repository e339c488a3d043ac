{{- range $role, $_ := include "byleave.calls" . | fromYaml }}
{{- $id := list $ $role }}
{{- $service := include "byleave.service" $id | fromYaml }}
{{- if $service.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "byleave.metadata" $id | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $.Release.Name }}-{{ $role }} }
  minReplicas: {{ $service.replicas }}
  maxReplicas: {{ max $service.replicas $service.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ $service.autoscaling.cpuPercent }} }
{{- end }}
{{- end }}
