{{- define "kubefit.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{/* The templates below take a list: the root context, and a component's name. */}}

{{- define "kubefit.selector" -}}
app.kubernetes.io/name: {{ (first .).Chart.Name }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "kubefit.metadata" -}}
{{- $ := first . -}}
name: {{ include "kubefit.name" $ }}{{ if ne (last .) "web" }}-{{ last . }}{{ end }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "kubefit.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{/* A pod's template. It ends inside the container, so that the caller can add its arguments and probes. */}}
{{- define "kubefit.pod" -}}
{{- $ := first . -}}
{{- $component := last . -}}
{{- $name := include "kubefit.name" $ -}}
metadata:
  labels:
    {{- include "kubefit.selector" . | nindent 4 }}
  annotations: {{ toJson $.Values.podAnnotations }}
spec:
  {{- if eq $component "migration" }}
  restartPolicy: Never
  {{- else }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "kubefit.selector" . | nindent 10 }}
  {{- end }}
  {{- if eq $component "syncer" }}
  serviceAccountName: {{ $name }}-syncer
  {{- else }}
  automountServiceAccountToken: false
  {{- end }}
  # A Service named kubefit would otherwise add variables that begin with KUBEFIT_.
  enableServiceLinks: false
  imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
  nodeSelector: {{ toJson $.Values.nodeSelector }}
  tolerations: {{ toJson $.Values.tolerations }}
  affinity: {{ toJson $.Values.affinity }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  volumes:
    - {name: data, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
    {{- range $.Values.extraVolumes }}
    - {{ toJson . }}
    {{- end }}
  containers:
    - name: {{ $component }}
      image: {{ printf "%s:%s" $.Values.image.repository (toString (default $.Chart.AppVersion $.Values.image.tag)) | quote }}
      imagePullPolicy: {{ $.Values.image.pullPolicy | quote }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      resources: {{ toJson (get $.Values $component).resources }}
      volumeMounts:
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
        {{- range $.Values.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
      envFrom:
        - secretRef: {name: {{ $.Values.existingSecret | quote }}}
      env:
        {{- /* Without these keys each pod would fall back on a database or a key of its own, so it must not start. */}}
        {{- range list "DATABASE_URL" "REDIS_URL" "KUBEFIT_SECRET_KEY" }}
        - name: {{ . }}
          valueFrom:
            secretKeyRef: {name: {{ $.Values.existingSecret | quote }}, key: {{ . }}}
        {{- end }}
        {{- $settings := dict "KUBEFIT_PUBLIC_URL" $.Values.publicUrl "KUBEFIT_JOB_MEMORY_MB" $.Values.worker.jobMemoryMB }}
        {{- $settings = mergeOverwrite $settings $.Values.settings }}
        {{- $hosts := list (printf "%s.%s" $name $.Release.Namespace) (get $settings "KUBEFIT_ALLOWED_HOSTS") }}
        {{- range $key, $value := set $settings "KUBEFIT_ALLOWED_HOSTS" (compact $hosts | join ",") }}
        - name: {{ $key | quote }}
          {{- /* toJson, since Helm would print a large number as 1e+06. Kubernetes expands $(NAME) unless $ is doubled. */}}
          value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }}
        {{- end }}
{{- end }}
