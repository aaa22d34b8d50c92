# A Spark Connect server for kubernetes.yaml, which starts its own executor pods. Its image, named twice below, must be
# Spark's with the jars of hadoop-aws added.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spark-connect
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: spark-connect}
  template:
    metadata:
      labels: {app: spark-connect, part-of: spark}
    spec:
      serviceAccountName: spark
      containers:
        - name: driver
          image: spark-s3:4.3.0
          command: [/opt/spark/bin/spark-submit]
          args:
            - --master=k8s://https://kubernetes.default.svc
            - --class=org.apache.spark.sql.connect.service.SparkConnectServer
            - --conf=spark.connect.grpc.binding.address=0.0.0.0
            - --conf=spark.task.reaper.enabled=true
            - --conf=spark.task.reaper.killTimeout=60s
            - --conf=spark.driver.host=$(POD_IP)
            - --conf=spark.driver.memory=6g
            - --conf=spark.driver.maxResultSize=4g
            - --conf=spark.executor.instances=4
            - --conf=spark.executor.cores=4
            - --conf=spark.executor.memory=12g
            - --conf=spark.kubernetes.container.image=spark-s3:4.3.0
            - --conf=spark.kubernetes.namespace=$(POD_NAMESPACE)
            - --conf=spark.kubernetes.driver.pod.name=$(POD_NAME)
            - --conf=spark.kubernetes.executor.label.part-of=spark
            - --conf=spark.kubernetes.executor.secretKeyRef.AWS_ACCESS_KEY_ID=veer:AWS_ACCESS_KEY_ID
            - --conf=spark.kubernetes.executor.secretKeyRef.AWS_SECRET_ACCESS_KEY=veer:AWS_SECRET_ACCESS_KEY
            - spark-internal
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: AWS_ACCESS_KEY_ID, valueFrom: {secretKeyRef: {name: veer, key: AWS_ACCESS_KEY_ID}}}
            - {name: AWS_SECRET_ACCESS_KEY, valueFrom: {secretKeyRef: {name: veer, key: AWS_SECRET_ACCESS_KEY}}}
          ports:
            - {name: connect, containerPort: 15002}
          readinessProbe:
            tcpSocket: {port: connect}
          resources:
            limits: {cpu: "2", memory: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: spark-connect
spec:
  selector: {app: spark-connect}
  ports:
    - {name: connect, port: 15002, targetPort: connect}
---
# This Spark asks for no token, so only the replicas may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: spark
spec:
  podSelector:
    matchLabels: {part-of: spark}
  ingress:
    - from:
        - podSelector:
            matchLabels: {part-of: spark}
    - from:
        - podSelector:
            matchLabels: {app: veer}
      ports:
        - port: 15002
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spark
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spark
rules:
  - apiGroups: [""]
    resources: [pods, services, configmaps, persistentvolumeclaims]
    verbs: [create, get, list, watch, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spark
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spark}
subjects:
  - {kind: ServiceAccount, name: spark}
