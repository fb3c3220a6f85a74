# Generated from manifests/chart by `make generate`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unitscale-steering
  labels:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
rules:
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unitscale-steering
  labels:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unitscale-steering}
subjects:
  - {kind: ServiceAccount, name: unitscale, namespace: "unitscale"}
