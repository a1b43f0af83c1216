//! The buttons under a reply.

use harness::exchange::{Exchange, Outcome};
use harness::tools::LookupStatus;
use harness::wording::{Phrase, Wording};
use strum::{Display, EnumString};

/// The longest label that Discord takes in a form. Its buttons take more.
const MAX_LABEL_CHARS: usize = 45;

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
}

impl ButtonAction {
    /// Splits a button's id into its action and its exchange's id.
    pub fn parse(button_id: &str) -> Option<(Self, &str)> {
        let (name, exchange_id) = button_id.split_once(':')?;
        Some((name.parse().ok()?, exchange_id))
    }

    pub fn button(self, exchange_id: &str, wording: &Wording) -> Button {
        let label = wording
            .say(self.label(), &[])
            .chars()
            .take(MAX_LABEL_CHARS)
            .collect();
        Button {
            id: format!("{self}:{exchange_id}"),
            label,
        }
    }

    fn label(self) -> Phrase {
        match self {
            Self::Stop => Phrase::Stop,
            Self::Helpful => Phrase::Helpful,
            Self::Unhelpful => Phrase::Unhelpful,
            Self::Sources => Phrase::Sources,
            Self::Share => Phrase::Share,
            Self::Reason => Phrase::Reason,
        }
    }
}

/// The buttons that go under an ended exchange.
pub fn under(exchange: &Exchange, can_share: bool, wording: &Wording) -> Vec<Button> {
    let is_answered = exchange.outcome == Outcome::Answered;
    let mut actions = Vec::new();
    if is_answered {
        actions.extend([ButtonAction::Helpful, ButtonAction::Unhelpful]);
    }
    if exchange
        .lookups
        .iter()
        .any(|lookup| lookup.status != LookupStatus::Refused)
    {
        actions.push(ButtonAction::Sources);
    }
    if is_answered && can_share {
        actions.push(ButtonAction::Share);
    }
    actions
        .into_iter()
        .map(|action| action.button(&exchange.id, wording))
        .collect()
}
