# Added to compose.yaml by `make up GPU=1`.
services:
  service:
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
