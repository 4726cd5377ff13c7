# A worker:                 docker build -t crawlctl .
# A worker with Chromium:   docker build -t crawlctl-browser --target browser .
#
# docker-compose.yml uses the second for all its services.

FROM python:3.11.14-slim-trixie AS base

FROM base AS build
RUN pip install --no-cache-dir uv==0.13.15
ENV UV_PROJECT_ENVIRONMENT=/opt/crawlctl \
    UV_COMPILE_BYTECODE=1 \
    UV_LINK_MODE=copy \
    UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# Dependencies first, so that a change to the code does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --extra parquet --extra object-storage --no-install-project
# All at once: src/crawlctl holds relative links to the folders beside src.
COPY . .
RUN uv sync --locked --no-dev --no-editable --extra parquet --extra object-storage

FROM build AS build-browser
RUN uv sync --locked --no-dev --no-editable --extra parquet --extra object-storage --extra browser

FROM base AS runtime
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home crawlctl
ENV PATH=/opt/crawlctl/bin:$PATH \
    PYTHONUNBUFFERED=1
WORKDIR /home/crawlctl
EXPOSE 9090
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9090, timeout=4); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
# As PID 1, crawlctl would ignore signals that it has no handler for, and reap no orphans.
ENTRYPOINT ["tini", "--", "crawlctl"]

FROM runtime AS browser
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        chromium fonts-liberation fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build-browser /opt/crawlctl /opt/crawlctl
USER 10001
CMD ["worker", "--browser", "--metrics-port", "9090", "--metrics-host", "0.0.0.0"]

# Last, so that it is the default target.
FROM runtime AS worker
COPY --from=build /opt/crawlctl /opt/crawlctl
USER 10001
CMD ["worker", "--metrics-port", "9090", "--metrics-host", "0.0.0.0"]
