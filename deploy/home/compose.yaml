# A stream from MQTT on an always-on machine: docker compose -f deploy/home/compose.yaml up -d --build
# Put meters.toml, site.toml and .env beside this file. docs/guides/live.md says what they hold.
name: wattprint-home

services:
  wattprint:
    build: {context: ../.., dockerfile: deploy/home/Dockerfile}
    command:
      - stream
      - --mqtt=${MQTT_HOST}
      - --out=/data/live
      - --mapping=/etc/wattprint/meters.toml
      - --site=/etc/wattprint/site.toml
    env_file: .env
    volumes:
      - data:/data
      - ./meters.toml:/etc/wattprint/meters.toml:ro
      - ./site.toml:/etc/wattprint/site.toml:ro
    # So a broker on this machine is at localhost. wattprint itself opens no port.
    network_mode: host
    restart: unless-stopped
    stop_grace_period: 45s
    logging: {driver: local}

volumes:
  data:
