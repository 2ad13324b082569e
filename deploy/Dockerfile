# Two images for a cluster: the targets `nats` and `twolane`. Build from the repository's root.

# Any image with nats-server 2.10.23 or later, sh and wget.
ARG NATS_IMAGE=nats:2.11-alpine
# Any Debian image with Python 3.11 or later.
ARG PYTHON_IMAGE=python:3.14-slim-trixie

FROM ${NATS_IMAGE} AS nats
# A new volume takes its owner from the image.
RUN mkdir -p /data && chown 10001:10001 /data
ENV NATS_STORE=/data
USER 10001:10001
WORKDIR /etc/twolane
ENTRYPOINT ["nats-server", "--config", "nats.conf"]
CMD []

FROM ${PYTHON_IMAGE} AS build
COPY . /source
RUN python -m venv /opt/twolane \
 && /opt/twolane/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM ${PYTHON_IMAGE} AS twolane
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/twolane twolane \
 && install -d -o twolane -g twolane -m 700 /var/lib/twolane /var/cache/twolane
COPY --from=build /opt/twolane /opt/twolane
# The edge's interpreters are compiled for the processor that runs them, so at the first start.
ENV PATH=/opt/twolane/bin:$PATH TWOLANE_HOME=/var/lib/twolane XDG_CACHE_HOME=/var/cache
USER 10001:10001
WORKDIR /var/lib/twolane
EXPOSE 4280
HEALTHCHECK --interval=10s --start-period=15m \
  CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 4280); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["twolane"]
CMD ["up", "--http-port", "4280"]
