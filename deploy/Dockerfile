# From the repository's root: docker build -f deploy/Dockerfile -t byleave:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --profile dist --locked --package byleave && deploy/rootfs.sh target/dist/byleave /rootfs && mkdir /empty

FROM scratch
COPY --from=build /rootfs /
COPY --from=build --chown=65532:65532 /empty /var/lib/byleave
USER 65532:65532
ENV BYLEAVE_HOME=/var/lib/byleave/state
EXPOSE 7420
ENTRYPOINT ["/byleave"]
CMD ["--help"]
