FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/warmstart \
    && /opt/warmstart/bin/pip install --no-cache-dir --constraint constraints.txt '.[serve]'

FROM python:3.11-slim-bookworm
# LightGBM needs libgomp1. tini passes signals on, and reaps orphaned processes.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 tini \
    && rm -rf /var/lib/apt/lists/*
RUN install --directory --owner 10001 --group 10001 /data \
    && useradd --uid 10001 --home-dir /data --no-create-home warmstart
COPY --from=build /opt/warmstart /opt/warmstart
COPY deploy/start.sh deploy/healthcheck.py /opt/warmstart/
# Numba's cache is in the volume, so that a new container does not compile the kernels again.
ENV PATH=/opt/warmstart/bin:$PATH NUMBA_CACHE_DIR=/data/numba
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=2m CMD ["python", "/opt/warmstart/healthcheck.py", "8000"]
ENTRYPOINT ["tini", "--", "sh", "/opt/warmstart/start.sh", "--host", "0.0.0.0"]
