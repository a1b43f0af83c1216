# From the repository's root: docker build --file deploy/Dockerfile --tag onlooker .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --profile dist --locked

# This base has the /bin/sh that ends a stdio server with the bot.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
RUN useradd --uid 8470 --user-group --home-dir /var/lib/onlooker --shell /usr/sbin/nologin onlooker \
    && install -d -m 700 -o onlooker -g onlooker /var/lib/onlooker
COPY --from=build /source/target/dist/onlooker /usr/bin/
USER 8470:8470
WORKDIR /etc/onlooker
VOLUME /var/lib/onlooker
EXPOSE 8470
ENTRYPOINT ["onlooker"]
CMD ["serve"]
