//! The loop with a scripted model, one server and a recorder in memory, on a paused clock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::tz::TimeZone;
use mcp_client::{CallError, Catalog, Identity, Output, Permit, ToolServers};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::*;
use crate::access::Grant;
use crate::limits::Limits;
use crate::model::{ModelError, Prefix};
use crate::platform::Platform;
use crate::policy::Policy;
use crate::question::{Asker, Standing};
use crate::tools::{Caller, Offer, OfferInputs};

const DEADLINE: Duration = Duration::from_secs(180);
const ROUNDS: usize = 5;
const SALES: &str =
    r#"[{"restaurant": "Green Spoon", "orders": 412}, {"restaurant": "Barn", "orders": 158}]"#;
const REAL_TABLE: &str = "SELECT restaurant, orders FROM r1";
const INVENTED_TABLE: &str = "SELECT restaurant, 98765 AS revenue FROM r1";

/// What the recorder and the server did, in order.
type Log = Arc<Mutex<Vec<String>>>;

enum Step {
    Say(&'static str),
    Call(&'static str, Value),
    Fail(Fault),
    Wait(Duration),
    /// The asker presses Stop while the model thinks.
    Stop,
    /// The asker's budget runs out.
    Spend,
}

struct ScriptedModel {
    steps: Mutex<VecDeque<Step>>,
    stop: CancellationToken,
    /// How many messages each request had.
    lengths: Mutex<Vec<usize>>,
}

struct Shop {
    catalog: Arc<Catalog>,
    log: Log,
    callers: Mutex<Vec<Identity>>,
}

struct MemoryRecorder {
    log: Log,
    lookups: Vec<Lookup>,
    has_unsaved_results: bool,
    tokens: Tokens,
}

struct Played {
    ending: Ending,
    log: Vec<String>,
    callers: Vec<Identity>,
    request_lengths: Vec<usize>,
    took: Duration,
}

#[async_trait]
impl Model for ScriptedModel {
    fn name(&self) -> &str {
        "scripted"
    }

    fn context_tokens(&self) -> usize {
        100_000
    }

    fn max_tools(&self) -> usize {
        10
    }

    async fn complete(
        &self,
        _: &Prefix,
        transcript: &[Message],
        _: &WastedTokens,
    ) -> Result<Reply, ModelError> {
        self.lengths.lock().push(transcript.len());
        let mut reply = Reply::default();
        loop {
            let step = self
                .steps
                .lock()
                .pop_front()
                .expect("the script has a step left");
            match step {
                Step::Wait(time) => sleep(time).await,
                Step::Spend => reply.tokens.output = 1,
                Step::Stop => {
                    self.stop.cancel();
                    std::future::pending().await
                }
                Step::Fail(fault) => {
                    return Err(ModelError {
                        fault,
                        detail: String::new(),
                    });
                }
                Step::Say(text) => {
                    return Ok(Reply {
                        text: text.into(),
                        ..reply
                    });
                }
                Step::Call(name, arguments) => {
                    reply.calls.push(Call {
                        id: "call".into(),
                        name: name.into(),
                        arguments,
                    });
                    return Ok(reply);
                }
            }
        }
    }
}

#[async_trait]
impl ToolServers for Shop {
    fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    async fn call(&self, permit: Permit, _: &offload::MemoryShare) -> Result<Output, CallError> {
        self.log.lock().push("sent".into());
        self.callers.lock().push(permit.caller().clone());
        if permit.arguments().contains_key("hang") {
            std::future::pending::<()>().await;
        }
        Ok(Output {
            text: SALES.into(),
            structured: None,
        })
    }
}

impl Recorder for MemoryRecorder {
    fn begin(&mut self, lookup: &Lookup) -> usize {
        self.log.lock().push(format!("began {}", lookup.tool));
        self.lookups.push(lookup.clone());
        self.lookups.len() - 1
    }

    async fn finish(&mut self, position: usize, lookup: Lookup) {
        self.log.lock().push(format!("ended {}", lookup.status));
        self.lookups[position] = lookup;
        self.has_unsaved_results = true;
    }

    fn count(&mut self, tokens: Tokens) {
        self.tokens += tokens;
    }

    fn has_unsaved_results(&self) -> bool {
        self.has_unsaved_results
    }

    async fn save(&mut self) {
        self.log.lock().push("saved".into());
        self.has_unsaved_results = false;
    }

    async fn spent_budget(&mut self) -> Option<Budget> {
        (self.tokens.billed() > 0).then_some(Budget::Asker)
    }
}

fn catalog() -> Arc<Catalog> {
    let home = tempfile::tempdir().unwrap();
    let tools = json!({"get_sales": {"inputSchema": {"type": "object"}}});
    let lock = json!({"version": 1, "servers": {"shop": {"tools": tools}}});
    std::fs::write(home.path().join(mcp_client::LOCK_FILE), lock.to_string()).unwrap();
    let configs: BTreeMap<_, _> =
        serde_json::from_value(json!({"shop": {"allow": ["*"]}})).unwrap();
    mcp_client::pinned_catalog(&configs, home.path()).unwrap()
}

fn toolbox(shop: Arc<Shop>) -> Toolbox {
    let policy = Arc::new(Policy {
        timezone: TimeZone::UTC,
        instructions: String::new(),
        rules: Vec::new(),
        limits: Limits {
            rounds: ROUNDS.try_into().unwrap(),
            ..Limits::default()
        },
        wording: Default::default(),
        contact: None,
        scrubber: Default::default(),
        knowledge_folder: Default::default(),
        has_admins: false,
    });
    let asker = Asker {
        platform: Platform::Slack,
        user: "U1".into(),
        groups: vec!["S1".into()],
        standing: Standing::Member,
        ..Asker::default()
    };
    let inputs = OfferInputs {
        policy: policy.clone(),
        catalog: shop.catalog(),
        knowledge: Arc::default(),
        max_tools: usize::MAX,
    };
    let offer = Arc::new(Offer::new(&inputs, &Grant::Everything));
    Toolbox::new(Caller::admit(asker, policy).unwrap(), offer, shop)
}

async fn play(steps: impl IntoIterator<Item = Step>) -> Played {
    play_after(0, steps).await
}

/// Plays a question that follows this many others in its conversation.
async fn play_after(earlier_questions: usize, steps: impl IntoIterator<Item = Step>) -> Played {
    let log = Log::default();
    let shop = Arc::new(Shop {
        catalog: catalog(),
        log: log.clone(),
        callers: Mutex::default(),
    });
    let model = ScriptedModel {
        steps: Mutex::new(steps.into_iter().collect()),
        stop: CancellationToken::new(),
        lengths: Mutex::default(),
    };
    let mut recorder = MemoryRecorder {
        log: log.clone(),
        lookups: Vec::new(),
        has_unsaved_results: false,
        tokens: Tokens::default(),
    };
    let mut transcript = Vec::new();
    for _ in 0..earlier_questions {
        transcript.push(Message::User("Before?".into()));
        transcript.push(Message::Earlier("Yes.".into()));
    }
    transcript.push(Message::User("How are sales?".into()));
    let started = Instant::now();
    let cutoff = Cutoff {
        deadline: started + DEADLINE,
        stop: &model.stop,
    };

    let ending = run(
        &model,
        &toolbox(shop.clone()),
        &mut recorder,
        transcript,
        &cutoff,
    )
    .await;

    Played {
        ending,
        log: log.lock().clone(),
        callers: shop.callers.lock().clone(),
        request_lengths: model.lengths.into_inner(),
        took: started.elapsed(),
    }
}

fn sales() -> Step {
    Step::Call("shop__get_sales", json!({}))
}

fn show(sql: &str) -> Step {
    Step::Call(
        "results_show",
        json!({"sql": sql, "as": "table", "title": "Sales"}),
    )
}

#[tokio::test(start_paused = true)]
async fn a_call_is_saved_before_it_goes_out_and_names_who_asks() {
    let played = play([sales(), Step::Say("Green Spoon had 412.")]).await;

    assert_eq!(
        played.log,
        ["began shop/get_sales", "saved", "sent", "ended ok"]
    );
    assert_eq!(
        played.callers,
        [Identity {
            platform: "slack".into(),
            id: "U1".into(),
            groups: vec!["S1".into()]
        }]
    );
    assert!(played.ending.answer.unwrap().verdict.unverified.is_empty());
}

#[tokio::test(start_paused = true)]
async fn results_are_saved_while_a_slow_model_thinks() {
    let played = play([sales(), Step::Wait(2 * SAVE_AFTER), Step::Say("Fine.")]).await;

    assert_eq!(played.log[3..], ["ended ok", "saved"]);
}

#[tokio::test(start_paused = true)]
async fn an_invented_name_never_leaves_the_host() {
    let played = play([Step::Call("shop__drop_all", json!({})), Step::Say("Sorry.")]).await;

    assert_eq!(
        played.log,
        ["began shop__drop_all", "saved", "ended refused"]
    );
    assert_eq!(played.ending.failures.notices(&Default::default()).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_lookup_that_hangs_ends_at_the_deadline() {
    let played = play([Step::Call("shop__get_sales", json!({"hang": true}))]).await;

    assert_eq!(played.ending.answer.unwrap_err(), Halt::Deadline);
    assert_eq!(played.took, DEADLINE);
}

#[tokio::test(start_paused = true)]
async fn the_last_round_makes_no_call() {
    let played = play((0..ROUNDS).map(|_| sales())).await;

    assert_eq!(played.ending.answer.unwrap_err(), Halt::Rounds);
    assert_eq!(played.callers.len(), ROUNDS - 1);
}

#[tokio::test(start_paused = true)]
async fn history_is_halved_until_the_request_fits() {
    let too_long = || Step::Fail(Fault::TooLong);

    let played = play_after(4, [too_long(), too_long(), too_long(), too_long()]).await;

    assert_eq!(played.request_lengths, [9, 5, 3, 1]);
    assert_eq!(
        played.ending.answer.unwrap_err(),
        Halt::Model(Fault::TooLong)
    );
}

#[tokio::test(start_paused = true)]
async fn a_repaired_answer_replaces_the_first() {
    let played = play([
        sales(),
        Step::Say("We had 863 orders."),
        Step::Say("We had 570 orders."),
    ])
    .await;

    let answer = played.ending.answer.unwrap();
    assert_eq!(answer.text, "We had 570 orders.");
    assert!(answer.verdict.unverified.is_empty());
}

#[tokio::test(start_paused = true)]
async fn there_is_one_repair_round_and_its_table_is_checked() {
    let played = play([
        sales(),
        Step::Say("We had 863 orders."),
        show(INVENTED_TABLE),
        Step::Say("See it."),
    ])
    .await;

    let answer = played.ending.answer.unwrap();
    assert_eq!(answer.verdict.unverified, ["98765"]);
    assert_eq!(answer.exhibits.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_repair_round_that_comes_to_nothing_leaves_the_first_answer_whole() {
    let endings = [
        (
            "a failure of the model",
            vec![show(INVENTED_TABLE), Step::Fail(Fault::Rejected)],
        ),
        ("the round cap", vec![show(INVENTED_TABLE), sales()]),
        ("the budget", vec![Step::Spend, show(INVENTED_TABLE)]),
        (
            "a slow model",
            vec![show(INVENTED_TABLE), Step::Wait(DEADLINE * 2)],
        ),
        (
            "a slow lookup",
            vec![Step::Call("shop__get_sales", json!({"hang": true}))],
        ),
    ];
    for (ending, repair) in endings {
        let first = [sales(), show(REAL_TABLE), Step::Say("We had 863 orders.")];

        let answer = play(first.into_iter().chain(repair))
            .await
            .ending
            .answer
            .expect(ending);

        assert_eq!(answer.verdict.unverified, ["863"], "{ending}");
        let columns: Vec<_> = answer
            .exhibits
            .iter()
            .map(|exhibit| &exhibit.table.columns)
            .collect();
        assert_eq!(columns, [&["restaurant", "orders"]], "{ending}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_repair_leaves_the_first_answer() {
    let played = play([sales(), Step::Say("We had 863 orders."), Step::Say(" ")]).await;

    assert_eq!(played.ending.answer.unwrap().text, "We had 863 orders.");
}

#[tokio::test(start_paused = true)]
async fn stopping_a_repair_round_gives_no_answer() {
    let played = play([sales(), Step::Say("We had 863 orders."), Step::Stop]).await;

    assert_eq!(played.ending.answer.unwrap_err(), Halt::Stopped);
}
