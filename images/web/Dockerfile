ARG SSEBENCH_REGISTRY
FROM ${SSEBENCH_REGISTRY}/base-generic-python:1.0.0
RUN --mount=target=/context ["/bin/bash", "/context/install"]
ENV PYTHONPATH=/opt/web:/opt/libraries PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 HOME=/tmp
USER 4000:4000
WORKDIR /workspace
CMD ["ssebench", "web"]
