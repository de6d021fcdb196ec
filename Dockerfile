FROM python:3.13-slim AS base

FROM base AS build
RUN pip install --no-cache-dir "uv>=0.13,<0.14"
ENV UV_PROJECT_ENVIRONMENT=/opt/horus UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /src
# Dependencies come first, so that a change to the source reuses their layer.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --no-editable

FROM base
RUN useradd --uid 10001 --create-home horus && install -d -o horus -g horus -m 0700 /data
COPY --from=build /opt/horus /opt/horus
ENV PATH=/opt/horus/bin:$PATH PYTHONUNBUFFERED=1 HORUS_DATA_DIR=/data
USER 10001
WORKDIR /home/horus
EXPOSE 8765
CMD ["horus", "serve", "--host", "0.0.0.0", "--port", "8765"]
