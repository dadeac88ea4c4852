{{- if .Values.analyzer.enabled }}
{{- $values := .Values.analyzer }}
{{- $tier := dict "root" . "tier" "analyzer" }}
{{- $secret := required "analyzer.secret must name a Secret with `database-url` and `cluster.key`" $values.secret }}
{{- $database := dict "secretKeyRef" (dict "name" $secret "key" "database-url") }}
{{- $env := list (dict "name" "CALLWARDEN_ANALYZER__DATABASE" "valueFrom" $database) }}
{{- include "callwarden.configMap" $tier }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "callwarden.metadata" $tier | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "callwarden.selector" $tier | nindent 6 }}
  template:
    {{- include "callwarden.pod" $tier | nindent 4 }}
        - name: home
          emptyDir: {}
        - name: cluster-key
          secret:
            secretName: {{ $secret | quote }}
            items: [{ key: cluster.key, path: cluster.key }]
        {{- if $values.console.enabled }}
        - name: console
          secret:
            secretName: {{ required "analyzer.console.tlsSecret must name a TLS Secret" $values.console.tlsSecret | quote }}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "callwarden.selector" $tier | nindent 14 }}
      containers:
        - {{ include "callwarden.container" (merge (dict "env" $env) $tier) | indent 10 | trim }}
            - { name: cluster-key, mountPath: /etc/callwarden/cluster, readOnly: true }
            {{- if $values.console.enabled }}
            - { name: console, mountPath: /etc/callwarden/console, readOnly: true }
            {{- end }}
          ports:
            - { name: analyzer, containerPort: 7443 }
            {{- if $values.console.enabled }}
            - { name: console, containerPort: 8443 }
            {{- end }}
          lifecycle:
            # The Service stops sending guards here before the listener closes.
            preStop:
              exec: { command: [sleep, "5"] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "callwarden.metadata" $tier | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "callwarden.selector" $tier | nindent 6 }}
{{- $services := dict "analyzer" $values.service }}
{{- if $values.console.enabled }}{{ $_ := set $services "console" $values.console.service }}{{ end }}
{{- range $name, $service := $services }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "callwarden.metadata" (dict "root" $ "tier" $name) | nindent 2 }}
  annotations: {{ toJson $service.annotations }}
spec:
  type: {{ $service.type }}
  selector:
    {{- include "callwarden.selector" $tier | nindent 4 }}
  ports:
    - { name: tls, port: {{ $service.port }}, targetPort: {{ $name }} }
{{- end }}
{{- end }}
