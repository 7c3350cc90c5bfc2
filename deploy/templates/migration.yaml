{{- $migration := list . "migration" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "kubefit.metadata" $migration | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    {{- include "kubefit.pod" $migration | nindent 4 }}
          args: [manage, migrate]
