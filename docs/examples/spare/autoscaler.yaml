apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata:
  name: llama-70b
spec:
  scaleTargetRef: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: llama-70b}
  maxReplicas: 8
  metrics:
    - {signal: requests_inflight, target: 32}
  policy:
    name: spare
    parameters: {spareUnits: 2, slackUnits: 1}
