# From the root of a checkout:
#   docker build -f deploy/Dockerfile --target cpu -t hilum:cpu .
#   docker build -f deploy/Dockerfile --target gpu -t hilum:gpu .
ARG PYTHON_VERSION=3.14

FROM python:${PYTHON_VERSION}-slim AS base
# tini reaps what a killed worker leaves behind. Debian keeps only the latest version, so none is pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /var/cache/hilum hilum \
    && install -d -o hilum -g hilum -m 700 /var/lib/hilum /var/lib/hilum/spool /var/cache/hilum \
    && python -m venv /opt/hilum
ENV PATH=/opt/hilum/bin:$PATH \
    HOME=/var/cache/hilum \
    NUMBA_CACHE_DIR=/var/cache/hilum/numba \
    HILUM_DATA=/var/lib/hilum \
    HILUM_MONITOR_PORT=9112
# A hilum.toml that is mounted here is read by every command.
WORKDIR /etc/hilum
EXPOSE 11112 8112 9112
HEALTHCHECK --interval=15s --timeout=10s --start-period=5m CMD ["hilum", "probe"]
ENTRYPOINT ["tini", "--", "hilum"]
CMD ["serve"]

FROM base AS wheel
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels /source

# PyPI's torch brings CUDA with it, so the host needs only the driver and NVIDIA's container toolkit.
FROM base AS gpu
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install --no-cache-dir /wheels/*.whl
USER 10001:10001
# This analyses the synthetic chest, which tests the image and fills Numba's cache.
RUN hilum doctor --data /tmp/none --device cpu

FROM base AS cpu
ARG TORCH_CPU_INDEX=https://download.pytorch.org/whl/cpu
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --index-url "$TORCH_CPU_INDEX" torch
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install --no-cache-dir /wheels/*.whl
USER 10001:10001
RUN hilum doctor --data /tmp/none --device cpu
