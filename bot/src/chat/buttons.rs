//! The buttons under a reply.

use harness::exchange::{Exchange, Outcome};
use harness::policy::Policy;
use harness::teaching;
use harness::tools::LookupStatus;
use harness::wording::Phrase;
use strum::{Display, EnumString};

/// Slack takes no longer label.
const MAX_LABEL_CHARS: usize = 75;

/// One button, as a platform is given it.
pub struct Button {
    /// The action and the exchange's id, as `ACTION:EXCHANGE_ID`.
    pub id: String,
    pub label: String,
}

/// What pressing a button asks for. Posted messages hold these names, so they cannot change.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum ButtonAction {
    Stop,
    Helpful,
    Unhelpful,
    Sources,
    Share,
    /// The form that "not helpful" opens.
    Reason,
    Verify,
    /// The form that "verify" opens.
    VerifyForm,
    /// These stand under a proposal, and have its name in place of an exchange's id.
    Approve,
    Edit,
    EditForm,
    Reject,
}

impl ButtonAction {
    /// Splits a button's id into its action and its exchange's id.
    pub fn parse(button_id: &str) -> Option<(Self, &str)> {
        let (name, exchange_id) = button_id.split_once(':')?;
        Some((name.parse().ok()?, exchange_id))
    }

    pub fn id(self, subject: &str) -> String {
        format!("{self}:{subject}")
    }

    pub fn button(self, subject: &str, label: &str) -> Button {
        Button {
            id: self.id(subject),
            label: label.chars().take(MAX_LABEL_CHARS).collect(),
        }
    }
}

/// The buttons that go under an ended exchange.
pub fn under(exchange: &Exchange, can_share: bool, policy: &Policy) -> Vec<Button> {
    let is_answered = exchange.outcome == Outcome::Answered;
    let mut buttons = Vec::new();
    let mut add = |action: ButtonAction, label| {
        buttons.push(action.button(&exchange.id, &policy.wording.say(label, &[])))
    };
    if is_answered {
        add(ButtonAction::Helpful, Phrase::Helpful);
        add(ButtonAction::Unhelpful, Phrase::Unhelpful);
    }
    if exchange
        .lookups
        .iter()
        .any(|lookup| lookup.status != LookupStatus::Refused && lookup.tool.reads_data())
    {
        add(ButtonAction::Sources, Phrase::Sources);
    }
    if is_answered && can_share {
        add(ButtonAction::Share, Phrase::Share);
    }
    let is_unverified = |&at: &usize| exchange.lookups[at].verified.is_none();
    if policy.has_admins
        && teaching::verifiable(exchange)
            .last()
            .is_some_and(is_unverified)
    {
        add(ButtonAction::Verify, Phrase::Verify);
    }
    buttons
}
