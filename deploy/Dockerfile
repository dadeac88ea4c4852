# From the repository's root:
#   docker build -f deploy/Dockerfile -t callwarden:0.1.0 .
#   docker build -f deploy/Dockerfile -t callwarden-guard:0.1.0 --target guard .

FROM rust:1.95-bookworm AS source
WORKDIR /source
COPY . .

FROM source AS build-guard
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked --mount=type=cache,target=/source/target \
    cargo build --release --locked -p callwarden --no-default-features && cp target/release/callwarden /callwarden

FROM source AS build-full
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked --mount=type=cache,target=/source/target \
    cargo build --release --locked -p callwarden && cp target/release/callwarden /callwarden

# The Helm chart also runs chown and sleep from this image.
FROM debian:bookworm-slim AS base
# An id that no common image gives to its own user, so that no agent shares the guard's.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 7443 callwarden \
    && useradd --uid 7443 --gid 7443 --home-dir /var/lib/callwarden --shell /usr/sbin/nologin callwarden \
    && install -d -o 7443 -g 7443 -m 0700 /var/lib/callwarden \
    && install -d -o 7443 -g 7443 -m 0755 /run/callwarden
USER 7443:7443
# The home may be the only writable folder.
ENV CALLWARDEN_HOME=/var/lib/callwarden TMPDIR=/var/lib/callwarden
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["callwarden", "health"]
ENTRYPOINT ["callwarden"]

FROM base AS guard
COPY --from=build-guard /callwarden /usr/local/bin/callwarden
CMD ["guard"]

FROM base AS full
COPY --from=build-full /callwarden /usr/local/bin/callwarden
EXPOSE 7443
CMD ["analyzer"]
