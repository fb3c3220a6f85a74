apiVersion: v1
kind: ServiceAccount
metadata: {name: unitscale, namespace: unitscale}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: unitscale}
rules:
  - {apiGroups: [unitscale.dev], resources: [unitautoscalers], verbs: [list, watch]}
  - {apiGroups: [unitscale.dev], resources: [unitautoscalers/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, list, watch]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list, watch]}
  - {apiGroups: [orchestration.aibrix.ai], resources: [rayclusterfleets, rayclusterreplicasets], verbs: [list, watch]}
  - {apiGroups: [orchestration.aibrix.ai], resources: [stormservices], verbs: [get, list, watch, patch]}
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [list, watch]}
  - {apiGroups: [ray.io], resources: [rayservices], verbs: [get, list, watch, patch]}
  - {apiGroups: [nvidia.com], resources: [dynamographdeployments, dynamographdeploymentscalingadapters], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [autoscaling.aibrix.ai], resources: [podautoscalers], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: unitscale}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unitscale}
subjects:
  - {kind: ServiceAccount, name: unitscale, namespace: unitscale}
