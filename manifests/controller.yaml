# Generated from manifests/chart by `make generate`.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: unitscale
  namespace: "unitscale"
  labels:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: unitscale
      app.kubernetes.io/instance: "unitscale"
---
apiVersion: v1
kind: Service
metadata:
  name: unitscale
  namespace: "unitscale"
  labels:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
spec:
  # Headless, since each replica has its own metrics. One that is not ready has the most to tell.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
  ports:
    - {name: http, port: 9640, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: unitscale
  namespace: "unitscale"
  labels:
    app.kubernetes.io/name: unitscale
    app.kubernetes.io/instance: "unitscale"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: unitscale
      app.kubernetes.io/instance: "unitscale"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: unitscale
        app.kubernetes.io/name: unitscale
    spec:
      serviceAccountName: unitscale
      # Otherwise this Service's address would arrive as UNITSCALE_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: unitscale
              app.kubernetes.io/instance: "unitscale"
      containers:
        - name: controller
          image: "unitscale:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [run]
          env:
            - {name: UNITSCALE_HTTP_ADDRESS, value: ":9640"}
            - {name: UNITSCALE_LEASE_NAME, value: unitscale}
            - {name: UNITSCALE_LOG_LEVEL, value: info}
          ports:
            - {name: http, containerPort: 9640}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 200m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
