{{- if .Values.networkPolicy.enabled }}
{{- $calls := include "byleave.calls" . | fromYaml }}
{{- range $role, $_ := $calls }}
{{- $id := list $ $role }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "byleave.metadata" $id | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "byleave.selector" $id | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 7420 }]
      {{- if eq $role "gateway" }}
      from: {{ toJson $.Values.networkPolicy.gatewayFrom }}
      {{- else }}
      from:
        {{- range $caller, $called := $calls }}
        {{- if has $role $called }}
        - podSelector:
            matchLabels:
              {{- include "byleave.selector" (list $ $caller) | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- end }}
    {{- if $.Values.metrics.enabled }}
    - ports: [{ port: 9464 }]
      from: {{ toJson $.Values.networkPolicy.metricsFrom }}
    {{- end }}
{{- end }}
{{- end }}
