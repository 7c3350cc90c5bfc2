{{- if .Values.syncer.enabled }}
{{- $syncer := list . "syncer" }}
{{- $account := printf "%s-syncer" (include "kubefit.name" .) }}
{{- $role := printf "%s-%s" $account .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kubefit.metadata" $syncer | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
rules:
  {{- concat (.Files.Get "clusterrole.yaml" | fromYaml).rules .Values.syncer.extraRules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubefit.metadata" $syncer | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "kubefit.selector" $syncer | nindent 6 }}
  template:
    {{- include "kubefit.pod" $syncer | nindent 4 }}
          args: [sync, --watch, "--interval={{ .Values.syncer.intervalSeconds }}", {{ .Values.syncer.cluster | quote }}]
{{- end }}
