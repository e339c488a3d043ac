{{- if not .Values.credentialsSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "byleave.credentials" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "byleave.metadata" (list $ "credentials") | nindent 2 }}
data:
  {{- range list "admin-token" "service-key" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 48 | b64enc) }}
  {{- end }}
{{- end }}
