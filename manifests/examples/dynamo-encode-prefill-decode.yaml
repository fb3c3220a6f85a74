# A Dynamo graph with encode, prefill and decode stages, each scaled through its scaling adapter.
# Its smallest form needs 3 GPUs: `unitscale check --gpus 2` says so, and so does every stage's status.
apiVersion: nvidia.com/v1alpha1
kind: DynamoGraphDeployment
metadata:
  name: llava
spec:
  services:
    Frontend:
      componentType: frontend
      extraPodSpec:
        terminationGracePeriodSeconds: 300
        mainContainer:
          image: &image nvcr.io/nvidia/ai-dynamo/vllm-runtime:0.7.1
          lifecycle: &drain
            preStop:
              exec:
                command:
                  - /bin/sh
                  - -c
                  - |
                    busy='^dynamo_(component|frontend)_inflight_requests[{].*[}] [1-9]'
                    while curl -sf -m 30 "http://localhost:${DYN_SYSTEM_PORT:-8000}/metrics" |
                      grep -Eq "$busy"; do sleep 2; done
    Encode:
      componentType: worker
      scalingAdapter: {enabled: true}
      resources:
        limits: {gpu: "1"}
      extraPodSpec:
        terminationGracePeriodSeconds: 300
        mainContainer:
          image: *image
          command: [python3, -m, dynamo.vllm, --model, llava-hf/llava-1.5-7b-hf]
          args: [--multimodal-encode-worker, --enable-multimodal]
          lifecycle: *drain
    Prefill:
      componentType: worker
      subComponentType: prefill
      scalingAdapter: {enabled: true}
      resources:
        limits: {gpu: "1"}
      extraPodSpec:
        terminationGracePeriodSeconds: 300
        mainContainer:
          image: *image
          command: [python3, -m, dynamo.vllm, --model, llava-hf/llava-1.5-7b-hf]
          args: [--multimodal-worker, --is-prefill-worker, --enable-multimodal]
          lifecycle: *drain
    Decode:
      componentType: worker
      subComponentType: decode
      scalingAdapter: {enabled: true}
      resources:
        limits: {gpu: "1"}
      extraPodSpec:
        terminationGracePeriodSeconds: 300
        mainContainer:
          image: *image
          command: [python3, -m, dynamo.vllm, --model, llava-hf/llava-1.5-7b-hf]
          args: [--multimodal-decode-worker, --enable-multimodal]
          lifecycle: *drain
---
apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata:
  name: llava-encode
spec:
  scaleTargetRef: {apiVersion: nvidia.com/v1alpha1, kind: DynamoGraphDeployment, name: llava, part: Encode}
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - {signal: requests_inflight, target: 4}
  pipeline: {name: llava, role: encode}
  capacity: {mode: fixed}
---
apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata:
  name: llava-prefill
spec:
  scaleTargetRef: {apiVersion: nvidia.com/v1alpha1, kind: DynamoGraphDeployment, name: llava, part: Prefill}
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - {signal: requests_inflight, target: 4}
  pipeline: {name: llava, role: prefill}
  capacity: {mode: fixed}
---
apiVersion: unitscale.dev/v1alpha1
kind: UnitAutoscaler
metadata:
  name: llava-decode
spec:
  scaleTargetRef: {apiVersion: nvidia.com/v1alpha1, kind: DynamoGraphDeployment, name: llava, part: Decode}
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - {signal: requests_inflight, target: 32}
  pipeline: {name: llava, role: decode}
  capacity: {mode: fixed}
