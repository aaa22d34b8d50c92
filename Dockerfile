ARG BUILD_IMAGE=rust:1-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CARGO_PROFILE_RELEASE_DEBUG=false CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --release --locked \
    && install -D target/release/veer /out/veer

FROM ${RUNTIME_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/veer /usr/local/bin/
RUN install -d -o 10001 -g 10001 /data && install -d -m 1777 /spill
USER 10001:10001
ENV VEER_DATA=/data VEER_LISTEN=0.0.0.0:5433 VEER_HTTP=0.0.0.0:9433 TMPDIR=/spill
# Queries can then spill under a read-only root file system.
VOLUME /spill
EXPOSE 5433 9433
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["veer", "health"]
ENTRYPOINT ["veer"]
CMD ["serve"]
