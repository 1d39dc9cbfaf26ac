ARG SSEBENCH_REGISTRY
FROM ${SSEBENCH_REGISTRY}/base-generic-python:1.0.0 AS unpack
RUN --mount=target=/context \
    dpkg-deb --extract /context/inputs/debian/busybox-static_*.deb /unpacked && \
    install -D /unpacked/bin/busybox /image/bin/busybox && \
    chroot /image /bin/busybox --install -s /bin && \
    install -d -m 1777 /image/tmp

FROM scratch
COPY --from=unpack /image /
COPY --chmod=755 srebench-agent /usr/local/bin/srebench-agent
WORKDIR /workspace
