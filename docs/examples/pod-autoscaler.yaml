# An AIBrix PodAutoscaler, for `unitscale convert`.
apiVersion: autoscaling.aibrix.ai/v1alpha1
kind: PodAutoscaler
metadata:
  name: chat
  annotations:
    kpa.autoscaling.aibrix.ai/scale-down-delay: 4m
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: chat}
  minReplicas: 2
  maxReplicas: 12
  scalingStrategy: KPA
  metricsSources:
    - {metricSourceType: pod, protocolType: http, port: "8000", path: /metrics,
       targetMetric: gpu_cache_usage_perc, targetValue: "60"}
