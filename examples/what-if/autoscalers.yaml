# The autoscalers of examples/cluster.yaml, as `kubectl get hpa,vpa -A -o yaml` would add them to a dump.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: api, namespace: search}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  minReplicas: 2
  maxReplicas: 20
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: index, namespace: search}
spec:
  targetRef: {apiVersion: apps/v1, kind: StatefulSet, name: index}
  updatePolicy: {updateMode: "Off"}
status:
  recommendation:
    containerRecommendations:
      - containerName: index
        target: {cpu: 500m, memory: 10Gi}
