# vLLM on a LeaderWorkerSet. A unit is one group: a leader and a worker with 4 GPUs each.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: llama-70b
spec:
  # No `replicas`: the autoscaler owns the count, and a GitOps sync would set it back.
  leaderWorkerTemplate:
    size: 2
    leaderTemplate:
      spec:
        terminationGracePeriodSeconds: 600
        containers:
          - name: vllm
            image: &image vllm/vllm-openai:v0.11.0
            command: [/bin/sh, -c]
            args:
              - |
                ray start --head --port 6379
                exec vllm serve meta-llama/Llama-3.3-70B-Instruct --port 8000 \
                  --tensor-parallel-size 4 --pipeline-parallel-size 2 --distributed-executor-backend ray
            ports:
              - {name: http, containerPort: 8000}
            readinessProbe:
              httpGet: {path: /health, port: http}
            resources: &four-gpus
              limits: {nvidia.com/gpu: 4}
            volumeMounts: &mounts
              - {name: shared-memory, mountPath: /dev/shm}
            # Both pods wait until the engine is empty: a worker that stops first ends its requests too.
            lifecycle: &drain
              preStop:
                exec:
                  command:
                    - /bin/sh
                    - -c
                    - |
                      sleep 5
                      while curl -sf -m 30 "http://$LWS_LEADER_ADDRESS:8000/metrics" |
                        grep -Eq '^vllm:num_requests_(running|waiting)[{].*[}] [1-9]'; do sleep 2; done
        volumes: &volumes
          - {name: shared-memory, emptyDir: {medium: Memory}}
    workerTemplate:
      spec:
        terminationGracePeriodSeconds: 600
        containers:
          - name: ray-worker
            image: *image
            command: [/bin/sh, -c]
            args:
              - until ray start --address "$LWS_LEADER_ADDRESS:6379" --block; do sleep 5; done
            resources: *four-gpus
            volumeMounts: *mounts
            lifecycle: *drain
        volumes: *volumes
---
apiVersion: v1
kind: Service
metadata:
  name: llama-70b-api
spec:
  selector:
    leaderworkerset.sigs.k8s.io/name: llama-70b
    leaderworkerset.sigs.k8s.io/worker-index: "0"
  ports:
    - {name: http, port: 8000}
---
apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata:
  name: llama-70b
spec:
  scaleTargetRef: {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: llama-70b}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - {signal: requests_inflight, target: 32}
  slo: {ttft: 1s, tpot: 100ms, attainment: 0.99}
