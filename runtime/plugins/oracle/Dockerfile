ARG SSEBENCH_REGISTRY
FROM ${SSEBENCH_REGISTRY}/base-generic-c:1.0.0 AS build
RUN --mount=target=/context \
    for deb in /context/inputs/afl/*.deb; do dpkg-deb --extract "$deb" /tmp/all || exit; done \
 && mkdir -p /opt/plugins/oracle/bin /opt/plugins/oracle/lib \
 && cd /opt/plugins/oracle \
 && cp -L /tmp/all/usr/bin/afl-fuzz /tmp/all/usr/bin/afl-cc bin/ \
 && ln -s afl-cc bin/afl-clang-fast \
 && ln -s afl-cc bin/afl-clang-fast++ \
 && cp -RL /tmp/all/usr/lib/afl lib/ \
 && cp -L "$(find /tmp/all/usr/lib /usr/lib -name libpython3.11.so.1.0 | head -n 1)" lib/ \
 && cp -L /tmp/all/usr/share/doc/afl++/copyright .

FROM scratch
COPY --from=build /opt/plugins /opt/plugins
