image:
  # kubefit publishes no image. Build one from the Dockerfile, and push it where your cluster can pull it.
  repository: kubefit
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret that you make before installing, with the keys DATABASE_URL, REDIS_URL and KUBEFIT_SECRET_KEY.
# Every key of it becomes a setting.
existingSecret: kubefit

# Where users reach the service, such as https://kubefit.example.
publicUrl: ""

# More settings by name, such as KUBEFIT_RETENTION_DAYS: 7. docs/reference/settings.md lists them.
settings: {}

web:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}

worker:
  replicas: 2
  # A job that takes more than this ends with a clear error. Keep it below the memory limit.
  jobMemoryMB: 3400
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}

migration:
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# Keeps a stored cluster current with the cluster that the chart is installed in. It only lists and watches.
syncer:
  enabled: false
  cluster: local
  intervalSeconds: 30
  # Rules for the kinds that your own plugins or workload kinds read.
  extraRules: []
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}

service:
  type: ClusterIP
  port: 80

ingress:
  # It takes its host and path from publicUrl.
  enabled: false
  className: ""
  annotations: {}
  tlsSecretName: ""

# Needs the Prometheus Operator.
monitoring:
  enabled: false
  # A Secret whose key `token` holds a kubefit token, with which Prometheus reads /metrics.
  tokenSecret: kubefit-metrics
  labels: {}

# These apply to all of the chart's pods. Volumes can hold a CA for Postgres or Redis, or your workload kinds.
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraVolumes: []
extraVolumeMounts: []
