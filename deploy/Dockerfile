# Build from the top of the checkout: docker build -f deploy/Dockerfile --target worker .
# A worker must have the launcher's versions of Beam and Python: --build-arg BEAM=... PYTHON=...
ARG BEAM=2.79.0
ARG PYTHON=3.14

# Beam's Python worker with wattprint in it. It also runs the wattprint command.
FROM apache/beam_python${PYTHON}_sdk:${BEAM} AS worker
ARG BEAM
COPY pyproject.toml README.md LICENSE /opt/wattprint/
COPY wattprint /opt/wattprint/wattprint
RUN pip install --no-cache-dir "/opt/wattprint[aws,gcp]" "apache-beam==${BEAM}"
# Beam starts a worker process for each core.
ENV OPENBLAS_NUM_THREADS=1

# The launcher of Dataflow's Flex Template.
FROM gcr.io/dataflow-templates-base/python314-template-launcher-base AS launcher-base
FROM worker AS dataflow
COPY --from=launcher-base /opt/google/dataflow/python_template_launcher /opt/google/dataflow/
COPY deploy/dataflow/main.py /opt/wattprint/main.py
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/opt/wattprint/main.py
ENTRYPOINT ["/opt/google/dataflow/python_template_launcher"]

# Beam's job server for Flink, from the same jars that deploy/services runs.
FROM maven:3.10-eclipse-temurin-25 AS job-server
COPY deploy/jars/flink.xml /opt/flink.xml
RUN mvn -B -q -f /opt/flink.xml dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory=/opt/jars
ENTRYPOINT ["java", "-cp", "/opt/jars/*", "org.apache.beam.runners.flink.FlinkJobServerDriver"]
