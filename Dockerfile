# The runner, for machines that are not Linux. docs/docker.md has the commands.
ARG BASE=python:3.12-slim
FROM ${BASE}

COPY . /opt/codex-compat
RUN python3 -m pip install --no-cache-dir /opt/codex-compat

# Any user that `docker run --user` names needs a home that it can write.
ENV HOME=/tmp
USER 1000:1000
WORKDIR /project
ENTRYPOINT ["codex-compat"]
CMD ["--help"]
