# A Ray head and two workers on a network with no way in or out. They see none of the study's
# files. `make grid RAY=2` starts it, runs the study on it and removes it.

x-node: &node
  image: ${TRAIN_IMAGE:-neverreal-train:cpu}
  user: ${RUN_AS:-10001}
  init: true
  restart: "on-failure:3" # a node gives up when its start is slow, as on a busy disk
  read_only: true
  cap_drop: [ALL]
  # SELinux would deny the bind mount, and relabelling would change the user's own files.
  security_opt: ["no-new-privileges:true", "label:disable"]
  shm_size: 2gb
  networks: [cluster]
  environment:
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random string}
    RAY_USAGE_STATS_ENABLED: "0"
    HF_HUB_CACHE: /pretrained
    HF_HUB_OFFLINE: "1"
    NEVERREAL_BF16:
  volumes:
    - type: volume
      target: /tmp
    - type: bind # for `--network NAME --pretrained`; the image has the study's own weights
      source: ${HUB_CACHE:-~/.cache/huggingface/hub}
      target: /pretrained
      read_only: true

services:
  head:
    <<: *node
    entrypoint:
      - python
      - -c
      - |
        # `ray`, without its API server: jobs do not need it, it asks the cloud metadata address
        # where it runs even with usage statistics off, and no option leaves it out.
        import socket
        from unittest.mock import patch
        from ray.scripts.scripts import main
        address = socket.gethostbyname(socket.gethostname())
        patch("ray._private.node.Node.start_api_server").start()
        patch("ray._private.services.get_node_ip_address", return_value=address).start()
        main()
    command: start --head --block --port 6379 --num-cpus 0 --object-store-memory 1500000000
    healthcheck:
      test: [CMD, test, -f, /tmp/ray/ray_current_cluster] # written once the node is up
      interval: 2s
      start_period: 300s

  worker:
    <<: *node
    entrypoint: [ray]
    command: >-
      start --address head:6379 --block --num-cpus ${WORKER_CPUS:-1}
      --object-store-memory 1500000000
    depends_on:
      head:
        condition: service_healthy
    deploy:
      replicas: 2

networks:
  cluster:
    internal: true
