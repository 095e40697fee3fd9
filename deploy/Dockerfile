# From the repository's root: docker build -f deploy/Dockerfile [--build-arg CHROMIUM=true] .
FROM python:3.11.15-slim-bookworm AS base

FROM base AS build
# For a dependency that has no wheel for the platform.
RUN apt-get update && apt-get install --yes --no-install-recommends g++
WORKDIR /build
COPY LICENSE README.md pyproject.toml requirements.lock ./
COPY src src
RUN python -m venv /opt/thresher \
    && /opt/thresher/bin/pip install --no-cache-dir --constraint requirements.lock \
        ".[articles,browser,console,files,impersonate,parquet,postgres,s3,xlsx]"

FROM base
ARG CHROMIUM=false
RUN if [ "$CHROMIUM" = true ]; then \
        apt-get update \
        && apt-get install --yes --no-install-recommends chromium fonts-liberation \
        && rm -rf /var/lib/apt/lists/*; \
    fi
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home thresher \
    && install -d -o thresher -g thresher /var/lib/thresher /backups /sources
COPY --from=build /opt/thresher /opt/thresher
ENV PATH=/opt/thresher/bin:$PATH PYTHONUNBUFFERED=1 THRESHER_HOME=/var/lib/thresher
USER 10001:10001
WORKDIR /sources
ENTRYPOINT ["thresher"]
CMD ["--help"]
