# An image that runs `engine serve` on the configs in /crawls. docs/serving.md shows how to use it.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --profile dist

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/dist/engine /usr/local/bin/
RUN useradd --uid 10001 --create-home scraper && install --directory --owner scraper /crawls

USER 10001
# The cache of compiled plugins is in the volume, so that any user who may write there can use it.
ENV XDG_CACHE_HOME=/crawls/.engine/cache
WORKDIR /crawls
VOLUME /crawls
EXPOSE 7700
# On this address the engine refuses to start unless ENGINE_TOKEN is set.
ENTRYPOINT ["engine"]
CMD ["serve", "--listen", "0.0.0.0:7700"]
