# The same image as make image builds without a container engine. Tests hold the two together.
FROM --platform=$BUILDPLATFORM golang:1.26.8 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN make image-root IMAGE_PLATFORMS=$TARGETOS/$TARGETARCH VERSION=$VERSION

FROM scratch
COPY --from=build /src/dist/root/ /
ARG VERSION REVISION SOURCE
LABEL org.opencontainers.image.title="Countersign"
LABEL org.opencontainers.image.description="Holds proposed changes to a Kubernetes cluster until a person approves them"
LABEL org.opencontainers.image.licenses="Apache-2.0"
LABEL org.opencontainers.image.version="$VERSION"
LABEL org.opencontainers.image.revision="$REVISION"
LABEL org.opencontainers.image.source="$SOURCE"
USER 65532:65532
EXPOSE 8080 8081 8082 10250
ENTRYPOINT ["/countersign"]
CMD ["serve", "--webhook-address=:10250"]
