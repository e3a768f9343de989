# docker build -t nexus .
# docker run -v "$PWD:/job:ro" -v nexus-state:/state nexus run -c job.conf
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /image/usr/local/bin/nexus ./cmd/nexus
RUN mkdir -p /owned/state /owned/job /owned/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /owned/ /
USER 65532:65532
ENV NEXUS_STATE_DIR=/state
VOLUME /state
WORKDIR /job
ENTRYPOINT ["/usr/local/bin/nexus"]
CMD ["--help"]
