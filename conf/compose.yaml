# Veer over a bucket of a local S3 server. In this folder, with Parquet files in ./lake:
#
#   VEER_PASSWORD=... S3_SECRET=... docker compose up
#   psql -h 127.0.0.1 -p 5433 -U veer veer
services:
  s3:
    image: ${S3_IMAGE:-minio/minio}
    command: server /store
    environment:
      MINIO_ROOT_USER: veer
      MINIO_ROOT_PASSWORD: ${S3_SECRET:?at least 8 characters}
    volumes:
      - store:/store

  upload:
    image: ${S3_IMAGE:-minio/minio}
    depends_on: [s3]
    entrypoint: [sh, -c]
    command:
      - |
        until mc alias set s3 http://s3:9000 veer "$$S3_SECRET"; do sleep 1; done
        mc mb --ignore-existing s3/lake && mc mirror --overwrite /lake s3/lake
    environment:
      S3_SECRET: ${S3_SECRET}
    volumes:
      - ./lake:/lake:ro

  veer:
    build: ..
    depends_on:
      upload:
        condition: service_completed_successfully
    read_only: true
    mem_limit: 4g
    stop_grace_period: 30s
    environment:
      VEER_DATA: s3://lake
      VEER_PASSWORD: ${VEER_PASSWORD:?the password of the user veer}
      VEER_LOG_FORMAT: json
      AWS_ENDPOINT_URL: http://s3:9000
      AWS_ACCESS_KEY_ID: veer
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET}
    ports:
      - 127.0.0.1:5433:5433
      - 127.0.0.1:9433:9433

volumes:
  store:
