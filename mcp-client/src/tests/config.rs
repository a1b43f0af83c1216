use std::collections::BTreeMap;
use std::time::Duration;

use super::config;
use crate::{ServerConfig, Servers};

#[test]
fn a_duration_is_positive_and_has_a_unit() {
    for (text, millis) in [
        ("500ms", 500),
        ("30s", 30_000),
        ("3m", 180_000),
        ("90d", 7_776_000_000),
    ] {
        assert_eq!(
            config(&format!("timeout = {text:?}")).timeout,
            Duration::from_millis(millis)
        );
    }
    for value in ["30", "'30'", "'0s'", "'-1s'", "'soon'"] {
        let error = toml::from_str::<ServerConfig>(&format!("timeout = {value}"))
            .err()
            .unwrap();
        assert!(
            error.message().contains(r#"such as "30s""#),
            "{value}: {error}"
        );
    }
}

#[test]
fn secrets_are_found_wherever_they_may_be() {
    let secrets = config(
        "url = 'https://me:s1@example.com/mcp?api_key=s2&region=plain'
         headers = { Authorization = 'Bearer s3', x-region = 'plain' }
         oauth = { client_id = 'plain', client_secret = 's4' }
         env = { GITHUB_TOKEN = 's5', DATABASE = 'postgres://me:s6@db/x', GIT_AUTHOR = 'plain' }",
    )
    .secrets();
    assert!(
        (1..=6).all(|n| secrets.contains(&format!("s{n}"))),
        "{secrets:?}"
    );
    assert!(!secrets.concat().contains("plain"));
}

#[test]
fn a_bad_table_is_named_without_its_secret() {
    let home = tempfile::tempdir().unwrap();
    for (name, table, cause) in [
        ("shop", "", "a `url` or a `command`"),
        ("shop", "url = 'example.com/hush'", "https://"),
        (
            "shop",
            "url = 'http://127.0.0.1'\nheaders = { x-key = \"hush\\nhush\" }",
            "x-key",
        ),
        (
            "shop",
            "url = 'http://127.0.0.1'\noauth = { client_secret = 'hush' }",
            "client_id",
        ),
        ("shop", "command = ['x']\nallow = ['get_[']", "`allow`"),
        ("../shop", "command = ['x']", "letters"),
        ("shop", "command = ['x']", "onlooker tools approve"),
    ] {
        let error = Servers::start(BTreeMap::from([(name.into(), config(table))]), home.path())
            .err()
            .unwrap();
        let message = format!("{error:#}");
        assert!(
            message.contains(cause) && !message.contains("hush"),
            "{message}"
        );
    }
}
