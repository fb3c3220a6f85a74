# vLLM 0.6 with multi-step scheduling. Its page shows an eighth of the generated tokens, and eight times
# the time per token. unitscale finds the flag and the version and corrects both, so targets are true values.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: llama-8b
spec:
  selector:
    matchLabels: &labels {app: llama-8b}
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 300
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.6.1.post1
          command: [vllm, serve, meta-llama/Llama-3.1-8B-Instruct]
          args: [--port=8000, --num-scheduler-steps=8, --max-model-len=8192]
          readinessProbe:
            httpGet: {path: /health, port: 8000}
          resources:
            limits: {nvidia.com/gpu: 1}
          lifecycle:
            preStop:
              exec:
                command:
                  - /bin/sh
                  - -c
                  - |
                    sleep 5
                    while curl -sf -m 30 http://localhost:8000/metrics |
                      grep -Eq '^vllm:num_requests_(running|waiting)[{].*[}] [1-9]'; do sleep 2; done
---
apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata:
  name: llama-8b
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: llama-8b}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - {signal: generation_token_rate, target: 1500}
    - {signal: requests_inflight, target: 64} # Token rates stop rising under overload. The queue does not.
  slo: {ttft: 1s, tpot: 100ms}
