/* The kernel maps code 64 KiB at a time, so a function that never runs takes memory if its neighbour does.
   This gathers the code of each feature that a bot may not use. A function goes to the first line that matches. */
SECTIONS {
    /* These run for a feature's types even where the feature is off. */
    .text.drops : { *(.text.*drop_in_place* .text.*drop_slow*) }
    .text.other_commands : {
        *(.text.*mcp_server* .text.*streamable_http_server* .text.*rmcp*handler*server* .text.*rmcp*service*server*)
        *(.text.*lopdf* .text.*pdf_extract* .text.*num_bigint* .text.*rustyline* .text.*indicatif* .text.*clap_complete*)
        *(.text.*onlooker5setup* .text.*onlooker4demo* .text.*onlooker5audit*)
        *(.text.*onlooker3cli4init* .text.*onlooker3cli5audit* .text.*onlooker3cli6doctor* .text.*onlooker3cli4eval*)
    }
    .text.postgres : { *(.text.*sqlx_postgres*) }
    .text.oauth : { *(.text.*oauth* .text.*rmcp*transport*auth* .text.*jsonwebtoken* .text.*serde_path_to_error*) }
    .text.charts : { *(.text.*evidence*chart* .text.*plotters* .text.*ttf_parser* .text.*ab_glyph*) }
    .text.schema_patterns : { *(.text.*fancy_regex*) }
    .text.admin_port : { *(.text.*axum* .text.*onlooker*admin*console*) }
    .text.http2 : { *(.text._ZN2h2* .text.*$h2..*) }
    .text.tls : { *(.text._ZN6rustls* .text.*$rustls..* .text.*tokio_rustls* .text.*webpki* .text._ZN4ring*) }
    .text.discord_audit_log : { *(.text.*serenity*audit_log*) }
    .text.discord : { *(.text.*serenity* .text.*onlooker*discord*) }
    .text.slack : { *(.text.*slack*) }
}
INSERT AFTER .text;
