{{/* Each service, with the services that it calls. Flags and network policies both follow this. */}}
{{- define "byleave.calls" -}}
gateway: [registry, session, gate, permission]
permission: [gate]
gate: [registry]
registry: []
session: []
{{- end }}

{{/* Takes (list $ ROLE), as do the next two. */}}
{{- define "byleave.selector" -}}
app.kubernetes.io/name: byleave
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "byleave.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
labels:
  {{- include "byleave.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "byleave.service" -}}
{{- $values := (first .).Values }}
{{- mergeOverwrite (deepCopy $values.defaults) (index $values.services (last .) | default dict) | toYaml }}
{{- end }}

{{/* Takes (list (list $ ROLE) LABELS). A label's value must be text, and `--set` gives numbers. */}}
{{- define "byleave.metadataWith" -}}
{{ include "byleave.metadata" (first .) }}
  {{- range $key, $value := last . }}
  {{ $key }}: {{ quote $value }}
  {{- end }}
{{- end }}

{{- define "byleave.credentials" -}}
{{ .Values.credentialsSecret | default (printf "%s-credentials" .Release.Name) }}
{{- end }}

{{/* The kubelet's gRPC probe speaks no TLS, here and below. */}}
{{- define "byleave.liveness" -}}
{{- if .Values.tlsSecret -}}
tcpSocket: { port: 7420 }
{{- else -}}
grpc: { port: 7420, service: liveness }
{{- end }}
timeoutSeconds: 3
{{- end }}

{{/* Takes (list $ ROLE). It leaves peers out, or one that is down would take its callers with it. */}}
{{- define "byleave.readiness" -}}
{{- if (first .).Values.tlsSecret -}}
httpGet: { port: 9464, path: /ready }
{{- else -}}
grpc: { port: 7420, service: byleave.v1.{{ title (last .) }}Service }
{{- end }}
timeoutSeconds: 3
{{- end }}
