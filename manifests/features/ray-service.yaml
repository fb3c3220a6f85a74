# Generated from manifests/chart by `make generate`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unitscale-ray-service
  labels:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
rules:
  - {apiGroups: [ray.io], resources: [rayservices], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unitscale-ray-service
  labels:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unitscale-ray-service}
subjects:
  - {kind: ServiceAccount, name: unitscale, namespace: "unitscale"}
