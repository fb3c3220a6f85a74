# Generated from manifests/chart by `make generate`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unitscale-storm-service
  labels:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
rules:
  - {apiGroups: [orchestration.aibrix.ai], resources: [stormservices], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unitscale-storm-service
  labels:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unitscale-storm-service}
subjects:
  - {kind: ServiceAccount, name: unitscale, namespace: "unitscale"}
