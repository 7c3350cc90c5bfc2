# Could its pods take the size that their autoscaler recommends?
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: api, namespace: search}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
status:
  recommendation:
    containerRecommendations:
      - containerName: api
        target: {cpu: "4", memory: 3Gi}
