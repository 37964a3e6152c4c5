# hack/image builds the same image with no engine.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo rustc --locked --release -p becket --bin becket -- -C target-feature=+crt-static

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /source/target/release/becket /usr/local/bin/becket
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/becket"]
CMD ["run"]
