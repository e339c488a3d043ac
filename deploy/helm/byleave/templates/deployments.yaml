{{- range $role, $peers := include "byleave.calls" . | fromYaml }}
{{- $id := list $ $role }}
{{- $service := include "byleave.service" $id | fromYaml }}
{{- $tls := $.Values.tlsSecret }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "byleave.metadata" $id | nindent 2 }}
spec:
  {{- if not $service.autoscaling.enabled }}
  replicas: {{ $service.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "byleave.selector" $id | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "byleave.selector" $id | nindent 8 }}
      annotations:
        # A server reads its settings when it starts.
        checksum/config: {{ sha256sum $.Values.config | quote }}
        {{- if $.Values.metrics.enabled }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
        {{- end }}
        {{- with $service.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # Under the release name "byleave", these would be BYLEAVE_* variables.
      enableServiceLinks: false
      # The sleep below, and 20 seconds to drain.
      terminationGracePeriodSeconds: 40
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $service.nodeSelector }}
      tolerations: {{ toJson $service.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "byleave.selector" $id | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: {{ $role }}
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - serve
            - --role={{ $role }}
            - --listen=0.0.0.0:7420
            - --database-connections={{ $service.databaseConnections }}
            {{- if and (eq $role "gateway") $.Values.ingress.enabled }}
            - --public-url=https://{{ $.Values.ingress.host }}
            {{- end }}
            {{- range $peers }}
            - --peer={{ . }}={{ ternary "http" "https" (empty $tls) }}://{{ $.Release.Name }}-{{ . }}:7420
            {{- end }}
            {{- if $tls }}
            - --tls-cert=/etc/byleave/tls/tls.crt
            - --tls-key=/etc/byleave/tls/tls.key
            {{- else }}
            - --allow-plaintext
            {{- end }}
            {{- if or $.Values.metrics.enabled $tls }}
            - --metrics-listen=0.0.0.0:9464
            {{- end }}
          env:
            - { name: BYLEAVE_HOME, value: /var/lib/byleave/state }
            - { name: BYLEAVE_CONFIG, value: /etc/byleave/config/config.toml }
            - { name: BYLEAVE_LOG_FORMAT, value: json }
            - { name: OTEL_SERVICE_NAME, value: byleave-{{ $role }} }
            - name: BYLEAVE_DATABASE
              valueFrom:
                secretKeyRef: { name: {{ $.Values.database.secret | quote }}, key: {{ $.Values.database.key | quote }} }
            - name: BYLEAVE_SERVICE_KEY
              valueFrom:
                secretKeyRef: { name: {{ include "byleave.credentials" $ | quote }}, key: service-key }
            {{- if eq $role "gateway" }}
            - name: BYLEAVE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ include "byleave.credentials" $ | quote }}, key: admin-token }
            {{- with $.Values.oidcSecret }}
            - name: BYLEAVE_OIDC_SECRET
              valueFrom:
                secretKeyRef: { name: {{ quote . }}, key: client-secret }
            {{- end }}
            {{- end }}
            {{- if $tls }}
            - { name: BYLEAVE_CA, value: /etc/byleave/tls/ca.crt }
            {{- end }}
            {{- with $.Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: grpc, containerPort: 7420 }
            {{- if or $.Values.metrics.enabled $tls }}
            - { name: metrics, containerPort: 9464 }
            {{- end }}
          # Five minutes for migrations.
          startupProbe:
            {{- include "byleave.liveness" $ | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            {{- include "byleave.readiness" $id | nindent 12 }}
            periodSeconds: 5
          livenessProbe:
            {{- include "byleave.liveness" $ | nindent 12 }}
            periodSeconds: 10
          lifecycle:
            # Callers look addresses up every five seconds.
            preStop:
              sleep: { seconds: 10 }
          resources: {{ toJson $service.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/byleave }
            - { name: config, mountPath: /etc/byleave/config, readOnly: true }
            {{- if $tls }}
            - { name: tls, mountPath: /etc/byleave/tls, readOnly: true }
            {{- end }}
            {{- if $.Values.database.caSecret }}
            - { name: database-ca, mountPath: /etc/byleave/database, readOnly: true }
            {{- end }}
      volumes:
        - name: state
          emptyDir: { sizeLimit: 16Mi }
        - name: config
          {{- with $.Values.configSecret }}
          secret: { secretName: {{ quote . }} }
          {{- else }}
          configMap: { name: {{ $.Release.Name }}-config }
          {{- end }}
        {{- with $tls }}
        - name: tls
          secret: { secretName: {{ quote . }} }
        {{- end }}
        {{- with $.Values.database.caSecret }}
        - name: database-ca
          secret: { secretName: {{ quote . }} }
        {{- end }}
{{- end }}
