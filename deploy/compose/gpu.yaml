# docker compose -f compose.yaml -f gpu.yaml up --detach
services:
  worker:
    image: hilum:gpu
    build: {target: gpu}
    environment:
      HILUM_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
