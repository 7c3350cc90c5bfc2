{{- $web := list . "web" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubefit.metadata" $web | nindent 2 }}
spec:
  replicas: {{ .Values.web.replicas }}
  selector:
    matchLabels:
      {{- include "kubefit.selector" $web | nindent 6 }}
  template:
    {{- include "kubefit.pod" $web | nindent 4 }}
          args: [serve, --host, 0.0.0.0, --workers, "0"]
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
---
apiVersion: v1
kind: Service
metadata:
  {{- include "kubefit.metadata" $web | nindent 2 }}
spec:
  type: {{ .Values.service.type | quote }}
  selector:
    {{- include "kubefit.selector" $web | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kubefit.metadata" $web | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "kubefit.selector" $web | nindent 6 }}
