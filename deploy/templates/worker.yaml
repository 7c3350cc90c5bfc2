{{- $worker := list . "worker" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubefit.metadata" $worker | nindent 2 }}
spec:
  replicas: {{ .Values.worker.replicas }}
  selector:
    matchLabels:
      {{- include "kubefit.selector" $worker | nindent 6 }}
  template:
    {{- include "kubefit.pod" $worker | nindent 4 }}
          args: [worker]
          # This is no liveness probe, since it also fails while the database is away, which a worker waits out.
          readinessProbe:
            exec:
              command: [kubefit, worker, --check]
            initialDelaySeconds: 15
            periodSeconds: 30
            timeoutSeconds: 20
