# llm-d: prefill and decode are two Deployments, each scaled on its own load as a stage of one pipeline.
# Decode's engine is on 8200, behind a routing sidecar on 8000. The port is found from its command line.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: qwen-prefill
spec:
  selector:
    matchLabels: &prefill-labels {llm-d.ai/model: qwen, llm-d.ai/role: prefill}
  template:
    metadata:
      labels: *prefill-labels
    spec:
      terminationGracePeriodSeconds: 600
      containers:
        - name: vllm
          image: ghcr.io/llm-d/llm-d-cuda:v0.3.0
          command: [vllm, serve, Qwen/Qwen3-8B]
          args:
            - --port=8000
            - '--kv-transfer-config={"kv_connector": "NixlConnector", "kv_role": "kv_both"}'
          env:
            - name: VLLM_NIXL_SIDE_CHANNEL_HOST
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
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
apiVersion: apps/v1
kind: Deployment
metadata:
  name: qwen-decode
spec:
  selector:
    matchLabels: &decode-labels {llm-d.ai/model: qwen, llm-d.ai/role: decode}
  template:
    metadata:
      labels: *decode-labels
    spec:
      terminationGracePeriodSeconds: 600
      initContainers:
        - name: routing-proxy
          image: ghcr.io/llm-d/llm-d-routing-sidecar:v0.3.0
          restartPolicy: Always
          args: [--port=8000, --vllm-port=8200, --connector=nixlv2]
          ports:
            - containerPort: 8000
      containers:
        - name: vllm
          image: ghcr.io/llm-d/llm-d-cuda:v0.3.0
          command: [vllm, serve, Qwen/Qwen3-8B]
          args:
            - --port=8200
            - '--kv-transfer-config={"kv_connector": "NixlConnector", "kv_role": "kv_both"}'
          env:
            - name: VLLM_NIXL_SIDE_CHANNEL_HOST
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          readinessProbe:
            httpGet: {path: /health, port: 8200}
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
                    while curl -sf -m 30 http://localhost:8200/metrics |
                      grep -Eq '^vllm:num_requests_(running|waiting)[{].*[}] [1-9]'; do sleep 2; done
---
apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata:
  name: qwen-prefill
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: qwen-prefill}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - {signal: requests_inflight, target: 4}
  pipeline: {name: qwen, role: prefill}
  startTimeout: 10m # After this long, a pod whose engine has never answered counts as stuck.
---
apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata:
  name: qwen-decode
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: qwen-decode}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - {signal: requests_inflight, target: 32}
  pipeline: {name: qwen, role: decode}
  startTimeout: 10m # After this long, a pod whose engine has never answered counts as stuck.
