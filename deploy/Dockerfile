# From the root of the checkout: docker build -f deploy/Dockerfile -t hookhaul .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked \
    && install --strip target/release/hookhaul /usr/local/bin/hookhaul \
    && deploy/collect-licenses.sh /licenses

FROM debian:bookworm-slim
LABEL org.opencontainers.image.title="Hookhaul" \
      org.opencontainers.image.description="Self-hosted webhook delivery" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /licenses /usr/share/doc/hookhaul
COPY --from=build /usr/local/bin/hookhaul /usr/local/bin/hookhaul
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV HOOKHAUL_LISTEN=0.0.0.0:8080 \
    HOOKHAUL_METRICS_LISTEN=0.0.0.0:9464
EXPOSE 8080 9464
ENTRYPOINT ["hookhaul"]
CMD ["all"]
