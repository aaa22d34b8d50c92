# Three replicas on one bucket. Set the image and the bucket, and make the secret first:
#
#   kubectl create secret generic veer --from-literal=VEER_PASSWORD=... \
#     --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#   kubectl apply -f kubernetes.yaml -f kubernetes-spark.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: veer
spec:
  replicas: 3
  selector:
    matchLabels: {app: veer}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: veer}
    spec:
      # More than the delay and the grace period together.
      terminationGracePeriodSeconds: 140
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: veer
          image: veer:0.1.0
          env:
            - {name: VEER_DATA, value: "s3://lake"}
            - {name: VEER_CATALOG, value: "s3://lake/_veer"}
            - {name: VEER_LOG_FORMAT, value: json}
            - {name: VEER_SHUTDOWN_DELAY, value: "10"}
            - {name: VEER_SHUTDOWN_GRACE, value: "120"}
            # Leave this out, and kubernetes-spark.yaml, for replicas alone.
            - {name: VEER_SPARK, value: "sc://spark-connect:15002"}
          envFrom:
            - secretRef: {name: veer}
          ports:
            - {name: sql, containerPort: 5433}
            - {name: http, containerPort: 9433}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 4
            timeoutSeconds: 4
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 4
          resources:
            limits: {cpu: "4", memory: 16Gi}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: spill, mountPath: /spill}
      volumes:
        - {name: spill, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: veer
spec:
  selector: {app: veer}
  # A cancel request comes on a new connection, and must reach its session's replica.
  sessionAffinity: ClientIP
  sessionAffinityConfig:
    clientIP: {timeoutSeconds: 86400}
  ports:
    - {name: sql, port: 5433, targetPort: sql}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: veer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: veer}
