# The service on TorchServe, and Prometheus scraping it. `make up` builds the images and sets
# the variables.

x-confined: &confined
  init: true
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

services:
  service:
    <<: *confined
    image: ${SERVICE_IMAGE:-neverreal-torchserve:cpu}
    command: serve --host 0.0.0.0 --backend torchserve ${SERVE_ARGS:-}
    ports: ["${SERVICE_ADDRESS:-127.0.0.1:8000}:8000"]
    environment: [NEVERREAL_API_KEY]
    # TorchServe's gRPC library unpacks itself there and is loaded from there.
    tmpfs: ["/tmp:exec,mode=1777"]
    stop_grace_period: 30s

  prometheus:
    <<: *confined
    image: neverreal-prometheus:cpu
    # It has no password, so it stays on loopback wherever the service is published.
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes: ["metrics:/prometheus"]

volumes:
  metrics:
