# A whole cluster on one host. Run ./prepare.sh first. See docs/deploying.md.
name: twolane

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-nats: &nats
  <<: *confined
  image: twolane-nats
  pull_policy: never
  command: ["--routes=nats://nats1:6222,nats://nats2:6222,nats://nats3:6222"]
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 3s
    start_period: 5m
  stop_grace_period: 30s

x-mounts:
  - &nats-conf ./nats.conf:/etc/twolane/nats.conf:ro
  - &nats-secrets ./secrets/nats:/etc/twolane/secrets/nats:ro
  - &authority ./secrets/ca.pem:/etc/twolane/secrets/ca.pem:ro
  - &configuration ./twolane.toml:/var/lib/twolane/twolane.toml:ro

x-twolane: &twolane
  <<: *confined
  image: twolane
  pull_policy: never
  init: true
  environment:
    TWOLANE_NATS: "tls://_service:${SERVICE_PASSWORD:?run ./prepare.sh}@nats1:4222,\
      tls://_service:${SERVICE_PASSWORD}@nats2:4222,\
      tls://_service:${SERVICE_PASSWORD}@nats3:4222"
    TWOLANE_ADMIN_KEY: ${ADMIN_KEY:?run ./prepare.sh}
    NATS_CA: /etc/twolane/secrets/ca.pem
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - >-
        import http.client as h; c = h.HTTPConnection('127.0.0.1', 4280);
        c.request('GET', '/readyz'); exit(c.getresponse().status != 200)
    interval: 5s
    start_period: 15m # a first start compiles the interpreters, or builds the default image
  stop_grace_period: 40s # `drain_s`, and 20 s to remove containers
  depends_on:
    nats1: { condition: service_healthy }
    nats2: { condition: service_healthy }
    nats3: { condition: service_healthy }

services:
  nats1:
    <<: *nats
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: nats
      args: [NATS_IMAGE]
    environment: { NATS_NAME: nats1 }
    ports: ["${BIND:-127.0.0.1}:4221:4222"]
    volumes: [*nats-conf, *nats-secrets, *authority, "nats1:/data"]

  nats2:
    <<: *nats
    environment: { NATS_NAME: nats2 }
    ports: ["${BIND:-127.0.0.1}:4222:4222"]
    volumes: [*nats-conf, *nats-secrets, *authority, "nats2:/data"]

  nats3:
    <<: *nats
    environment: { NATS_NAME: nats3 }
    ports: ["${BIND:-127.0.0.1}:4223:4222"]
    volumes: [*nats-conf, *nats-secrets, *authority, "nats3:/data"]

  gateway:
    <<: *twolane
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: twolane
      args: [PYTHON_IMAGE]
    command: [up, --http-port=4280, --lanes=none]
    ports: ["127.0.0.1:4280:4280"] # it has no TLS
    volumes: [*configuration, *authority, /var/lib/twolane, /tmp]

  edge:
    <<: *twolane
    command: [up, --http-port=4280, --lanes=edge, --no-gateway]
    deploy: { replicas: 2 }
    volumes: [*configuration, *authority, /var/lib/twolane, /tmp, "edge-cache:/var/cache/twolane"]

  heavy:
    <<: *twolane
    command: [up, --http-port=4280, --lanes=heavy, --no-gateway]
    depends_on: # or it would stand in for the edge, and run the first jobs in containers
      edge: { condition: service_healthy }
    group_add: ["${DOCKER_GROUP:?run ./prepare.sh}"]
    volumes:
      - *configuration
      - *authority
      - /tmp
      - heavy-home:/var/lib/twolane # its id, by which it finds its sandboxes again
      - heavy-cache:/var/cache/twolane
      # Whoever has this socket is root on the engine's host.
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock

volumes:
  nats1:
  nats2:
  nats3:
  edge-cache:
  heavy-home:
  heavy-cache:
