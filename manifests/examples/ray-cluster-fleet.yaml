# DeepSeek-R1 on an AIBrix RayClusterFleet. A unit is a whole Ray cluster: two nodes of 8 GPUs.
# Only the head has the engine's metrics, so only heads are scraped, and only serving heads get traffic.
# Install the controller with features.routing, or no pod gets the label that the Service selects.
apiVersion: orchestration.aibrix.ai/v1alpha1
kind: RayClusterFleet
metadata:
  name: deepseek-r1
spec:
  selector:
    matchLabels: &labels {app: deepseek-r1}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: *labels
      annotations: {ray.io/overwrite-container-cmd: "true"}
    spec:
      headGroupSpec:
        rayStartParams: {block: "false"}
        template:
          metadata:
            labels: *labels
          spec:
            terminationGracePeriodSeconds: 900
            containers:
              - name: head
                image: &image vllm/vllm-openai:v0.11.0
                command: [/bin/bash, -c]
                args:
                  - |
                    $KUBERAY_GEN_RAY_START_CMD
                    exec vllm serve deepseek-ai/DeepSeek-R1 --port 8000 \
                      --tensor-parallel-size 8 --pipeline-parallel-size 2 --distributed-executor-backend ray
                ports:
                  - {name: gcs-server, containerPort: 6379}
                  - {name: http, containerPort: 8000}
                # KubeRay's own probe tests only Ray, which is up long before the model is loaded.
                startupProbe:
                  httpGet: {path: /health, port: http}
                  periodSeconds: 10
                  failureThreshold: 240
                resources: &eight-gpus
                  limits: {nvidia.com/gpu: 8}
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
      workerGroupSpecs:
        - groupName: workers
          replicas: 1 # The size of each cluster, not the number of units.
          minReplicas: 1
          maxReplicas: 1
          rayStartParams: {}
          template:
            spec:
              terminationGracePeriodSeconds: 900
              containers:
                - name: worker
                  image: *image
                  command: [/bin/bash, -c]
                  args: [$KUBERAY_GEN_RAY_START_CMD]
                  resources: *eight-gpus
                  # The head's Service goes with the cluster, so the worker waits for its own share of the engine.
                  lifecycle:
                    preStop:
                      exec:
                        command:
                          - /bin/sh
                          - -c
                          - while grep -qs 'ray::[R]ayWorkerWrapper' /proc/[0-9]*/cmdline; do sleep 2; done
---
apiVersion: v1
kind: Service
metadata:
  name: deepseek-r1
spec:
  selector: {app: deepseek-r1, unitscale.dev/serving: "true"}
  ports:
    - {name: http, port: 8000}
---
apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata:
  name: deepseek-r1
spec:
  scaleTargetRef: {apiVersion: orchestration.aibrix.ai/v1alpha1, kind: RayClusterFleet, name: deepseek-r1}
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - {signal: requests_inflight, target: 32}
    # With DCGM's exporter and the controller's Prometheus, GPU load can count too:
    # - {signal: sm_active, target: 0.7}
  slo: {ttft: 1s, tpot: 100ms}
  routing: {label: unitscale.dev/serving}
  drain: {timeout: 10m}
