apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata: {name: chat-decode, namespace: serving}
spec:
  scaleTargetRef: {apiVersion: orchestration.aibrix.ai/v1alpha1, kind: StormService, name: chat, part: decode}
  minReplicas: 0
  maxReplicas: 8
  metrics:
    - {signal: requests_inflight, target: 32}
    - {series: {name: tool_calls_total, labels: {model_name: chat}, type: counter}, target: 0.5}
    - {query: sum(gateway_sessions), target: 200}
  slo: {ttft: 1s, tpot: 100ms, attainment: 0.95}
  policy:
    name: kpa
    parameters:
      {stableWindow: 2m, panicWindow: 12s, panicThreshold: 1.5, maxScaleUpRate: 4, maxScaleDownRate: 1.5, scaleDownDelay: 10m}
  interval: 5s
  paused: true
  startTimeout: 45m
  scaleToZero:
    wakeOn:
      selector: {app: gateway}
      port: 9090
      path: /stats
      series: {name: gateway_queued}
      labels: {model: chat}
    idleAfter: 30m
  schedules:
    - {name: office, timezone: Europe/Berlin, daysOfWeek: [Mon, Fri], startTime: "08:00", endTime: "19:00", minReplicas: 2, maxReplicas: 12}
  drain: {timeout: 5m, settle: 5s}
  priority: 10
  pipeline: {name: chat, role: decode}
  engine:
    type: vllm
    container: engine
    port: 8200
    path: /metrics
    scheme: https
    version: 0.6.1.post1
    schedulerSteps: 8
    corrections: {multiStep: true, factors: {tpot: 0.125}}
  source: prometheus
  routing: {label: example.com/serving}
  capacity: {mode: fixed}
