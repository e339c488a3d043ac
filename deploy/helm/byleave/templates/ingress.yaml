{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := required "set ingress.host" .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "byleave.metadata" (list $ "gateway") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ $.Release.Name }}-gateway
                port: { name: grpc }
{{- end }}
{{- end }}
