{{- range $role, $_ := include "byleave.calls" . | fromYaml }}
{{- $id := list $ $role }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "byleave.metadata" $id | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "byleave.selector" $id | nindent 6 }}
{{- end }}
