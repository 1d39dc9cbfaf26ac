ARG SSEBENCH_REGISTRY
FROM ${SSEBENCH_REGISTRY}/base-generic-python:1.0.0 AS build
ARG PLUGIN
RUN --mount=target=/context \
    mkdir -p "/opt/plugins/$PLUGIN/lib" \
 && for wheel in /context/inputs/wheels/*.whl; do \
      [ ! -e "$wheel" ] || python3 -m zipfile --extract "$wheel" "/opt/plugins/$PLUGIN/lib" || exit; done \
 && cd "/opt/plugins/$PLUGIN/lib" \
 && for part in *.data/purelib *.data/platlib; do [ ! -d "$part" ] || cp -R "$part/." . || exit; done \
 && { PYTHONHASHSEED=0 python3 -B -m compileall -qq --invalidation-mode unchecked-hash "$PWD" || true; }

FROM scratch
COPY --from=build /opt/plugins /opt/plugins
