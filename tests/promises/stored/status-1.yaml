apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata: {name: chat}
spec:
  scaleTargetRef: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: chat}
  maxReplicas: 8
  slo: {ttft: 1s, tpot: 100ms}
status:
  observedGeneration: 3
  updatedTime: '2026-12-01T09:00:00Z'
  target: LeaderWorkerSet/chat
  minUnits: 1
  maxUnits: 8
  currentUnits: 2
  servingUnits: 1
  recommendedUnits: 2
  desiredUnits: 2
  rule: Policy
  reason: slo wants 2
  metrics: []
  estimatedAttainment: 0.995
  coldStart: 1m1s
  units:
  - {name: chat-1, state: stuck, age: 5m, reason: Unschedulable, message: 0/4 nodes are available}
  - name: chat-0
    state: serving
    age: 2h
    engine: vllm
    signals: {requests_running: 12.0}
  history:
  - {time: '2026-12-01T09:00:00Z', fromUnits: 1, toUnits: 2, reason: slo wants 2}
  conditions:
  - {type: Ready, status: 'True', reason: Scaling, message: '', lastTransitionTime: '2026-12-01T09:00:00Z', observedGeneration: 3}
  state:
    version: 1
    coldStartSeconds: [58.5, 61.0, 64.2]
    policy: slo
    learned:
      version: 1
      revision: ''
      limits: [1.0, 0.1]
      engine:
        steps:
          sums:
          - [1107.349, 7571178.0, 1506947.0, 3396.023, 48988.84]
          - [7571178.0, 56994220000.0, 11340220000.0, 25598620.0, 307503700.0]
          - [1506947.0, 11340220000.0, 2257589000.0, 5095662.0, 61204120.0]
          - [3396.023, 25598620.0, 5095662.0, 11503.43, 137708.3]
          - [48988.84, 307503700.0, 61204120.0, 137708.3, 2312086.0]
        batch_limit: {largest: 88.0, queues: 0}
        watched_seconds: 1200.0
        busy_seconds: 2629.852
        prompt_tokens: 18640670.0
      costs: {step_seconds: 0.0124878, prompt_token_seconds: 2.142849e-05, generated_token_seconds: 0.0001219555,
        full_cache_seconds: 0.04404163, batch_requests: 141.3333}
      full_load: 4.379315
      curve:
        bins:
          '-10': [40.3, 0.0]
          '-7': [81.6, 0.0]
          '-6': [42.3, 0.0]
          '-5': [97.8, 0.0]
          '-4': [106.0, 0.0]
          '-1': [64.0, 0.0]
          '1': [69.5, 0.0]
          '3': [65.9, 0.0]
          '4': [71.4, 0.0]
          '5': [69.7, 0.0]
          '7': [140.0, 0.0]
          '9': [144.0, 0.0]
          '10': [148.0, 0.0]
          '11': [95.5, 0.0]
          '12': [88.4, 0.0]
          '13': [163.0, 0.0]
          '14': [86.8, 0.0]
          '16': [102.0, 0.0]
          '17': [201.0, 0.0]
          '18': [179.0, 0.0]
          '19': [207.0, 0.0]
          '20': [107.0, 0.0]
          '21': [198.0, 0.0]
          '22': [284.0, 0.0]
          '23': [122.0, 0.0]
          '24': [326.0, 0.0]
          '25': [363.0, 0.0]
          '27': [258.0, 0.0]
          '28': [375.0, 0.0]
          '29': [812.0, 0.0]
          '30': [523.0, 0.0]
          '31': [943.0, 0.0]
          '32': [1010.0, 0.0]
          '33': [551.0, 0.0]
          '34': [1210.0, 0.0]
          '35': [1280.0, 0.0]
          '36': [608.0, 0.0]
          '37': [971.0, 0.0]
          '38': [1020.0, 0.0]
          '39': [2770.0, 0.0]
          '40': [1250.0, 0.0]
          '41': [2240.0, 0.0]
          '42': [491.0, 0.0]
      forecast: {seen_seconds: 1210.0, minutes_level: 2.281985, earlier_level: 2.014292, hour_level: 1.661796, peak_level: 2.30471,
        recent_error: 6.658859, lasting_error: 3.406134, excess: 0.0007383563}
      budget: {seconds: 1205.808, requests: 20876.38, misses: 0.0}
      pricing:
        requests: 20051.96
        work_seconds: 2010.747
        misses: [640.7642, 414.6121, 261.4127, 174.6457, 107.9531, 66.5203, 45.36867, 28.01286, 18.89497, 12.16015,
          8.463938, 5.173472]
