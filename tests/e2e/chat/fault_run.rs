//! A thousand questions over both platforms while everything fails at random. `FAULT_SEED` picks the dice.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const QUESTIONS: usize = 1000;
/// How many may be unanswered before the next is asked.
const IN_FLIGHT: i64 = 60;
/// A figure that is in no result, and so starts a repair round.
const INVENTED: &str = "$98,765.43";

#[test]
fn no_recorded_question_is_lost_or_answered_twice() {
    let seed = std::env::var("FAULT_SEED").map_or(5, |seed| seed.parse().expect("a number"));
    let (app, mut dice) = (app(), StdRng::seed_from_u64(seed));
    let chats = [app.slack.chat(), app.discord.chat()];
    let both = [&chats[0], &chats[1]];
    app.approve(json!({"model": {"silence": "2s"}}));
    app.serve_all(&both);
    make_unreliable(&app, &chats, &mut dice);

    let (mut asked, mut kills) = (HashMap::new(), 0);
    let mut lock = None;
    for number in 0..QUESTIONS {
        let (order, chat) = (Order::new(number), chats[number % 2].by_member(number));
        let chat = if dice.random_ratio(1, 5) {
            chat.direct()
        } else {
            chat
        };
        let question = chat.mention(&order.question);
        match dice.random_range(0..200) {
            0 | 1 => {
                kills += 1;
                app.kill();
                lock = None;
                app.serve_all(&both);
            }
            2 => chat.drop_socket(),
            3..23 => chat.redeliver(&question),
            23..26 if lock.is_none() => lock = Some(lock_store(&app)),
            _ => {}
        }
        if number % 10 == 9 {
            if let Some(_held) = lock.take() {
                std::thread::sleep(Duration::from_millis(dice.random_range(100..3000)));
            }
            until("room for more", || {
                chat.is_connected() && query_store(&app, "SELECT count(*) FROM queue") < IN_FLIGHT
            });
            std::thread::sleep(Duration::from_millis(dice.random_range(50..250)));
        }
        asked.insert(order.id.clone(), (order, question));
    }
    for (number, chat) in chats.iter().enumerate() {
        chat.traffic().heal();
        let last = Order::new(QUESTIONS + number);
        asked.insert(
            last.id.clone(),
            (last.clone(), chat.mention(&last.question)),
        );
        app.exchange(&last.id);
    }
    until("each event to be acknowledged", || {
        app.slack.unacknowledged() == 0
    });
    settle(&app);

    let (exchanges, answered) = check_replies(&app, &chats, asked);
    println!("seed {seed}: {kills} kills, {exchanges} recorded, {answered} answered");
    assert!(
        answered > QUESTIONS / 2,
        "the faults left too little to check"
    );
    app.run(&["audit", "verify"]).ok();
}

/// Whether the platform takes no form of this question's answer.
fn is_refused(number: usize) -> bool {
    number % 71 == 3
}

fn make_unreliable(app: &App, chats: &[Chat], dice: &mut StdRng) {
    for chat in chats {
        let refusal = if chat.platform == "slack" {
            "invalid_blocks"
        } else {
            "50035"
        };
        for number in (0..QUESTIONS).filter(|number| is_refused(*number)) {
            chat.traffic()
                .fail_when_sent(&Order::new(number).code, Fault::Refuse(refusal));
        }
        let (mut dice, writes) = (StdRng::from_rng(dice), [chat.post_call, chat.edit_call]);
        chat.traffic()
            .fail_by(move |name, _| match dice.random_range(0..200) {
                0 if writes.contains(&name) => Some(Fault::RateLimited(1)),
                1..5 if writes.contains(&name) || name.ends_with("/threads") => {
                    Some(Fault::LoseResponse)
                }
                5..9 if writes.contains(&name) || name.ends_with("/threads") => {
                    Some(Fault::Status(503))
                }
                5..9 if ["conversations.replies", "GET /channels/:id/messages"].contains(&name) => {
                    Some(Fault::Status(500))
                }
                _ => None,
            });
    }
    let mut server = StdRng::from_rng(dice);
    app.mcp
        .traffic()
        .fail_by(move |name, _| match server.random_range(0..100) {
            0 if name == "tools/call" => Some(Fault::Refuse("-32603")),
            1 if name == "tools/call" => Some(Fault::LoseResponse),
            _ => None,
        });
    let model = Mutex::new(StdRng::from_rng(dice));
    app.model.script(move |request| {
        let roll = model.lock().unwrap().random_range(0..100);
        if request.raw.contains(INVENTED) {
            return match roll {
                0..30 => ModelReply::fail(400, "No."),
                30..50 => say("").breaks_off(),
                _ => model::find_order(request),
            };
        }
        match (roll, model::find_order(request)) {
            (0, _) => ModelReply::fail(400, "No."),
            (1, _) => ModelReply::fail(529, "Overloaded"),
            (2, reply) => reply.breaks_off(),
            (3, reply) => reply.stalls(),
            (4..8, _) => say(format!("It cost {INVENTED}.")),
            (8..16, reply) => reply.after(Duration::from_millis(900)),
            (_, reply) => reply,
        }
    });
}

/// Returns how many questions were recorded, and how many of them got their tracking code.
fn check_replies(
    app: &App,
    chats: &[Chat],
    mut asked: HashMap<String, (Order, Post)>,
) -> (usize, usize) {
    // Each question has a thread or a direct-message channel to itself.
    let mut replies: HashMap<String, Vec<Post>> = HashMap::new();
    for post in chats.iter().flat_map(Chat::said) {
        let place = post.only_for.clone().or(post.thread.clone());
        let place =
            place.unwrap_or_else(|| text(&post.body["message_reference"]["message_id"]).into());
        replies.entry(place).or_default().push(post);
    }
    let (exchanges, mut answered) = (app.audit(), 0);
    let events = app.run(&["audit", "events", "-n", "10000"]).ok();
    let events: String = events
        .lines()
        .filter(|line| line.contains("reply_failed"))
        .collect();
    for exchange in &exchanges {
        let id = lunch::order_in(text(&exchange["question"])).unwrap();
        let (order, question) = asked
            .remove(id)
            .unwrap_or_else(|| panic!("{id} was recorded twice"));
        let posts = replies
            .remove(&question.only_for.unwrap_or(question.id))
            .unwrap_or_default();
        assert!(
            posts.len() == 1 && posts[0].button("stop").is_none(),
            "{exchange:#}\n{posts:#?}"
        );
        assert_ne!(exchange["outcome"], "pending");
        let has_code = text(&exchange["answer"]).contains(&order.code);
        let got_a_notice = posts[0].text.contains("would not take my reply");
        assert_eq!(
            posts[0].text.contains(&order.code),
            has_code && !got_a_notice,
            "{exchange:#}\n{posts:#?}"
        );
        assert_eq!(
            events.contains(text(&exchange["id"])),
            got_a_notice,
            "{exchange:#}\n{events}"
        );
        if text(&exchange["answer"]).contains(INVENTED) {
            assert_has(&posts[0].text, "Not found in the data");
        }
        answered += usize::from(has_code);
    }
    assert!(
        replies.is_empty(),
        "replies to nothing that was recorded: {replies:#?}"
    );
    // Slack sends an event again until it is acknowledged. Discord does not, to a new process.
    assert!(
        asked
            .values()
            .all(|(_, question)| !question.user.starts_with('U')),
        "lost on Slack: {asked:#?}"
    );
    (exchanges.len(), answered)
}
