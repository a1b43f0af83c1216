# Put onlooker.toml and onlooker.lock in ./config, and the secrets in ./.env.
services:
  onlooker:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: onlooker
    restart: unless-stopped
    init: true
    env_file:
      - path: .env
        required: false
    volumes:
      - ./config:/etc/onlooker:ro
      - audit:/var/lib/onlooker
    # For the console, set [admin] listen = "0.0.0.0:8470".
    ports:
      - 127.0.0.1:8470:8470
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    # Longer than [limits] deadline, so that open questions finish.
    stop_grace_period: 200s

volumes:
  audit:
