{{- if .Values.ingress.enabled }}
{{- $url := required "ingress.enabled needs publicUrl, such as https://kubefit.example" .Values.publicUrl | urlParse }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "kubefit.metadata" (list . "web") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecretName }}
  tls:
    - {hosts: [{{ quote $url.hostname }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: {{ default "/" $url.path | quote }}
            pathType: Prefix
            backend:
              service: {name: {{ include "kubefit.name" . }}, port: {name: http}}
{{- end }}
