# Two replicas behind HAProxy, and a Spark cluster for their large queries. All read the Parquet files in ../lake.
# In this folder:
#
#   VEER_PASSWORD=... docker compose up
#   psql -h 127.0.0.1 -p 5433 -U veer veer
x-veer: &veer
  build: ../..
  depends_on:
    catalog:
      condition: service_completed_successfully
  read_only: true
  mem_limit: 4g
  stop_grace_period: 35s
  environment:
    VEER_PASSWORD: ${VEER_PASSWORD:?the password of the user veer}
    VEER_CATALOG: /catalog
    VEER_SHUTDOWN_DELAY: 5
    VEER_SPARK: sc://spark-connect:15002
  volumes:
    - ../lake:/data:ro
    - catalog:/catalog
  networks: [default, spark]

x-spark: &spark
  image: ${SPARK_IMAGE:-apache/spark:4.3.0}
  volumes:
    - ../lake:/data:ro
  networks: [spark]

services:
  balancer:
    image: ${HAPROXY_IMAGE:-haproxy:lts}
    depends_on: [veer-1, veer-2]
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    ports:
      - 127.0.0.1:5433:5433

  veer-1: *veer
  veer-2: *veer

  # A new volume belongs to root.
  catalog:
    build: ../..
    user: root
    entrypoint: [chown, "10001", /catalog]
    volumes:
      - catalog:/catalog

  spark-master:
    <<: *spark
    command: [/opt/spark/bin/spark-class, org.apache.spark.deploy.master.Master, --host, spark-master]

  spark-worker:
    <<: *spark
    command: [/opt/spark/bin/spark-class, org.apache.spark.deploy.worker.Worker, "spark://spark-master:7077"]
    deploy:
      replicas: 2

  spark-connect:
    <<: *spark
    command:
      - /opt/spark/bin/spark-submit
      - --master=spark://spark-master:7077
      - --class=org.apache.spark.sql.connect.service.SparkConnectServer
      - --conf=spark.driver.host=spark-connect
      - --conf=spark.connect.grpc.binding.address=0.0.0.0
      - --conf=spark.task.reaper.enabled=true
      - --conf=spark.task.reaper.killTimeout=60s
      - spark-internal

networks:
  # This Spark asks for no token, so only the replicas may reach it.
  spark:
    internal: true

volumes:
  catalog:
