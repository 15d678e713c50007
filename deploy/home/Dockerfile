# The wattprint command alone, without Beam's worker image. compose.yaml builds it.
FROM python:3.14-slim
COPY pyproject.toml README.md LICENSE /opt/wattprint/
COPY wattprint /opt/wattprint/wattprint
RUN pip install --no-cache-dir /opt/wattprint \
    && useradd --system wattprint && install -d -o wattprint /data
USER wattprint
ENV NUMBA_CACHE_DIR=/data/cache
ENTRYPOINT ["wattprint"]
