//! Checks that the doubles refuse bad requests. Otherwise the tests that use them would pass whatever the bot sent.

use serde_json::{Value, json};

use crate::{Discord, MODEL_KEY, Model, Reply, Slack, discord, http, send, slack};

#[track_caller]
fn check(reply: Reply, complaint: &str) {
    assert!(reply.body.contains(complaint), "{reply:#?}");
}

#[test]
fn slack_refuses_and_notes_what_would_ping() {
    let double = Slack::default();
    let section = |text: &str| json!({"type": "section", "text": {"type": "mrkdwn", "text": text}});
    let post = |token, channel, blocks: Value| {
        let body = json!({"channel": channel, "blocks": blocks});
        send(
            http()
                .post(double.api_url() + "/chat.postMessage")
                .bearer_auth(token)
                .json(&body),
        )
    };
    double.describe("C2", json!({"is_member": false}));

    check(
        post("xoxb-wrong", "C1", json!([section("a")])),
        "invalid_auth",
    );
    check(
        post(slack::BOT_TOKEN, "C2", json!([section("a")])),
        "not_in_channel",
    );
    check(
        post(slack::BOT_TOKEN, "C1", json!([section(&"a".repeat(3001))])),
        "invalid_blocks",
    );
    check(
        post(slack::BOT_TOKEN, "C1", vec![section("a"); 51].into()),
        "invalid_blocks",
    );
    check(
        post(
            slack::BOT_TOKEN,
            "C1",
            json!([section("<!here> and @channel https://a.example")]),
        ),
        "\"ok\":true",
    );

    let chat = double.chat();
    assert_eq!(
        (
            chat.traffic().take_violations().len(),
            chat.pings().len(),
            chat.previews().len()
        ),
        (2, 2, 1)
    );
}

#[test]
fn discord_refuses_and_honours_a_nonce() {
    let double = Discord::default();
    let chat = double.chat();
    let post = |token, body: Value| {
        let request = http().post(format!(
            "{}/api/v10/channels/{}/messages",
            double.api_url(),
            chat.channel
        ));
        send(
            request
                .header("authorization", format!("Bot {token}"))
                .json(&body),
        )
    };

    check(post("wrong", json!({"content": "a"})), "Unauthorized");
    check(
        post(discord::TOKEN, json!({"content": "a".repeat(2001)})),
        "50035",
    );
    check(post(discord::TOKEN, json!({"content": " "})), "50035");
    for content in ["first @everyone", "second"] {
        check(
            post(
                discord::TOKEN,
                json!({"content": content, "nonce": "n", "enforce_nonce": true}),
            ),
            "first",
        );
    }
    double.set(|settings| settings.denied.push(discord::Permission::Send));
    check(post(discord::TOKEN, json!({"content": "a"})), "50013");

    assert_eq!(
        (
            chat.traffic().take_violations().len(),
            chat.said().len(),
            chat.pings().len()
        ),
        (2, 1, 1)
    );
}

#[test]
fn the_model_refuses_a_broken_transcript() {
    let model = Model::default();
    let ask = |tool: &str, messages: Value| {
        let tools = json!([{"name": tool, "input_schema": {"type": "object"}}]);
        let request = http()
            .post(model.base_url("anthropic") + "/v1/messages")
            .header("x-api-key", MODEL_KEY);
        let body = json!({"model": "m", "max_tokens": 9, "tools": tools, "messages": messages});
        send(
            request
                .header("anthropic-version", "2023-06-01")
                .json(&body),
        )
    };
    let user = json!({"role": "user", "content": "Hello?"});
    let call = json!({"type": "tool_use", "id": "a", "name": "t", "input": {}});
    let forged = json!({"type": "thinking", "thinking": "", "signature": "0"});
    let result = json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "x"}]});

    check(ask("t", json!([user])), "message_stop");
    check(ask("a.b", json!([user])), "does not match the pattern");
    check(ask("t", json!([result])), "no open call");
    check(
        ask(
            "t",
            json!([user, {"role": "assistant", "content": [call]}, result]),
        ),
        "its thinking block",
    );
    check(
        ask(
            "t",
            json!([user, {"role": "assistant", "content": [forged, call]}, result]),
        ),
        "was changed",
    );
}
