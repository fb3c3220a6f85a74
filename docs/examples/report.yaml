# The autoscaler in the README's picture.
apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata:
  name: llama-70b
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: llama-70b}
  maxReplicas: 12
  metrics:
    - {signal: requests_inflight, target: 24}
  policy:
    name: kpa
    parameters: {scaleDownDelay: 30m}
  interval: 10s
