{{- if not .Values.configSecret }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "byleave.metadata" (list $ "config") | nindent 2 }}
data:
  config.toml: {{ toJson .Values.config }}
{{- end }}
