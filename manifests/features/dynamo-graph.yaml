# Generated from manifests/chart by `make generate`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unitscale-dynamo-graph
  labels:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
rules:
  - {apiGroups: [nvidia.com], resources: [dynamographdeployments], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unitscale-dynamo-graph
  labels:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unitscale-dynamo-graph}
subjects:
  - {kind: ServiceAccount, name: unitscale, namespace: "unitscale"}
