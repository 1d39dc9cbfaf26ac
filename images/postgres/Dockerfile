ARG SSEBENCH_REGISTRY
FROM ${SSEBENCH_REGISTRY}/base-generic-python:1.0.0
RUN --mount=target=/context /context/install
ENV PATH=/usr/lib/postgresql/15/bin:/usr/local/bin:/usr/bin:/bin PGHOST=/tmp
USER 4001:4001
STOPSIGNAL SIGINT
CMD ["start-postgres"]
