//! Discord's objects, with the fields that its documentation calls required.

use serde_json::{Value, json};

use super::{BOT_ROLE, GUILD, NAMES, place};
use crate::{Post, items, merged, text};

pub const PERMISSIONS: &str = "309237763072";
const LONG_AGO: &str = "2026-01-01T00:00:00Z";

pub fn user(id: &str) -> Value {
    let name = if id == NAMES.bot {
        "onlooker".into()
    } else {
        format!("user{}", &id[id.len().saturating_sub(4)..])
    };
    json!({"id": id, "username": name, "discriminator": "0", "global_name": null, "avatar": null, "bot": id == NAMES.bot})
}

pub fn member(id: &str, roles: &[&str]) -> Value {
    json!({"user": user(id), "roles": roles, "joined_at": LONG_AGO, "deaf": false, "mute": false, "flags": 0})
}

pub fn application(message_content: bool) -> Value {
    json!({"id": NAMES.bot, "name": "onlooker", "icon": null, "description": "", "bot_public": false,
        "bot_require_code_grant": false, "verify_key": "00", "team": null, "flags": u32::from(message_content) << 19})
}

pub fn channel(id: &str, name: &str, kind: u8) -> Value {
    json!({"id": id, "type": kind, "guild_id": GUILD, "name": name, "position": 0, "permission_overwrites": [], "flags": 0})
}

pub fn direct(id: &str, with: &str) -> Value {
    json!({"id": id, "type": 1, "last_message_id": null, "recipients": [user(with)]})
}

pub fn thread(id: &str, parent: &str, name: &str) -> Value {
    let metadata = json!({"archived": false, "locked": false, "archive_timestamp": LONG_AGO, "auto_archive_duration": 1440});
    merged(
        channel(id, name, 11),
        json!({"parent_id": parent, "thread_metadata": metadata}),
    )
}

pub fn roles() -> Value {
    let role = |id, name, tags: Value| {
        let role = json!({"id": id, "name": name, "color": 0, "colors": {"primary_color": 0}, "hoist": false, "position": 0,
            "flags": 0, "permissions": PERMISSIONS, "managed": !tags.is_null(), "mentionable": true});
        merged(role, json!({"tags": tags}))
    };
    let own = role(BOT_ROLE, "onlooker", json!({"bot_id": NAMES.bot}));
    json!([
        role(GUILD, "@everyone", Value::Null),
        role(NAMES.team, "kitchen", Value::Null),
        own
    ])
}

pub fn guild(channels: Vec<Value>) -> Value {
    let (threads, channels): (Vec<_>, Vec<_>) = channels
        .into_iter()
        .partition(|channel| channel["type"] == 11);
    let settings = json!({"afk_timeout": 300, "verification_level": 0, "mfa_level": 0, "nsfw_level": 0, "premium_tier": 0,
        "default_message_notifications": 0, "explicit_content_filter": 0, "system_channel_flags": 0,
        "premium_progress_bar_enabled": false, "preferred_locale": "en-US"});
    let contents = json!({"id": GUILD, "name": "Lunch", "owner_id": NAMES.alice, "joined_at": LONG_AGO, "large": false,
        "member_count": 3, "roles": roles(), "members": [member(NAMES.bot, &[BOT_ROLE])], "channels": channels,
        "threads": threads, "emojis": [], "stickers": [], "features": [], "voice_states": [], "presences": [],
        "stage_instances": [], "guild_scheduled_events": []});
    merged(settings, contents)
}

pub fn attachment(name: &str, size: usize) -> Value {
    let url = format!("https://files.invalid/{name}");
    json!({"id": "100000000000000010", "filename": name, "size": size, "url": url, "proxy_url": url})
}

pub fn message(post: &Post) -> Value {
    let millis = (post.id.parse::<i64>().unwrap_or_default() >> 22) + 1_420_070_400_000;
    let mentions = post
        .text
        .contains(&format!("<@{}>", NAMES.bot))
        .then(|| user(NAMES.bot));
    let roles = post
        .text
        .contains(&format!("<@&{BOT_ROLE}>"))
        .then_some(BOT_ROLE);
    let files: Vec<_> = post
        .files
        .iter()
        .map(|file| attachment(&file.name, file.bytes.len()))
        .collect();
    let message = json!({"id": post.id, "channel_id": place(post), "author": user(&post.user), "content": post.text,
        "type": 0, "timestamp": jiff::Timestamp::from_millisecond(millis).unwrap_or_default(), "edited_timestamp": null,
        "tts": false, "pinned": false, "flags": 0, "mention_everyone": false, "mention_roles": roles.as_slice(),
        "mentions": mentions.as_slice(), "attachments": files, "embeds": [], "components": []});
    let body = &post.body;
    let reference = body
        .get("message_reference")
        .map(|to| json!({"message_id": to["message_id"], "channel_id": place(post)}));
    let own = || {
        json!({"content": text(&body["content"]), "components": items(&body["components"]),
            "flags": body["flags"].as_u64().unwrap_or(0), "message_reference": reference})
    };
    merged(message, if post.by_bot { own() } else { body.clone() })
}
