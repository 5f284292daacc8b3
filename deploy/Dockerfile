# From the repository's root:  docker build -f deploy/Dockerfile -t podledger:0.2.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# For `podledger --version`, since the context has no .git.
ARG PODLEDGER_COMMIT
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin podledger \
    && deploy/image-root target/release/podledger /image \
    && mkdir /empty

FROM scratch
LABEL org.opencontainers.image.title="podledger" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /image /
# --chown reaches the folder itself only if this line creates it, so /image must not hold it.
COPY --from=build --chown=65532:65532 /empty /data
COPY LICENSE /usr/share/doc/podledger/LICENSE
ENV PATH=/usr/local/bin
USER 65532:65532
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/podledger"]
CMD ["--help"]
