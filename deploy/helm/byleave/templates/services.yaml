{{- range $role, $_ := include "byleave.calls" . | fromYaml }}
{{- $id := list $ $role }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "byleave.metadata" $id | nindent 2 }}
spec:
  {{- if ne $role "gateway" }}
  # Callers balance each call over the pods' own addresses; one virtual address would pin them to one pod.
  clusterIP: None
  {{- end }}
  selector:
    {{- include "byleave.selector" $id | nindent 4 }}
  ports:
    - name: grpc
      port: 7420
      targetPort: grpc
      appProtocol: {{ ternary "kubernetes.io/h2c" "https" (empty $.Values.tlsSecret) }}
{{- end }}
