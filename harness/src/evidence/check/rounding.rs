//! How far a true value may be from the figure that an answer writes for it.

use crate::evidence::figure::{self, Hedge, Quantity, Unit};
use crate::evidence::fixed::{Fixed, ONE};

/// The true values that a figure may stand for, both ends included.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub low: Fixed,
    pub high: Fixed,
}

impl Bounds {
    pub fn of(written: Quantity, hedge: Hedge) -> Self {
        let value = written.value;
        let place = last_nonzero_place(written);

        // Any figure may be rounded at its last digit, except that a plain "0" means none at all.
        let is_plain_zero = value == 0 && written.step == ONE && written.unit == Unit::None;
        let half_step = if is_plain_zero { 0 } else { written.step / 2 };

        // "Over 1,200" reaches the next hundred. No such figure is off by more than a quarter.
        let one_sided = place.min(value / 4).max(half_step);
        let (below, above) = match hedge {
            Hedge::Over => (half_step, one_sided),
            Hedge::Under => (one_sided, half_step),
            Hedge::About => {
                let slack = slack_of_estimate(written, place).max(half_step);
                (slack, slack)
            }
            Hedge::None | Hedge::Rank if looks_rounded(written, place) => (place / 2, place / 2),
            Hedge::None | Hedge::Rank => (half_step, half_step),
        };
        Self {
            low: value - below,
            high: value + above,
        }
    }

    pub fn contains(self, value: Fixed) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

/// The worth of the last digit that is not a trailing zero: 100 for 1,300. A decimal's zeros are all meant.
fn last_nonzero_place(written: Quantity) -> Fixed {
    let mut place = written.step;
    if written.step >= ONE && written.value > 0 {
        while written.value % (place * 10) == 0 {
            place *= 10;
        }
    }
    place
}

/// "About 1,300" is to the nearest hundred. No such figure is off by more than an eighth.
fn slack_of_estimate(written: Quantity, place: Fixed) -> Fixed {
    let value = written.value;
    let slack = (place / 2).min(value / 8);
    // "About 350", whose two digits end in a five, may be to the nearest fifty, but only within a thirtieth.
    let ends_in_five = written.step >= ONE && value % (place * 5) == 0 && value < place * 100;
    if ends_in_five {
        slack.max((place * 5 / 2).min(value / 30))
    } else {
        slack
    }
}

/// With no hedge, only a figure that has two digits before two zeros passes for rounded. So "1,300" may be, but
/// "410" and "2,000" claim every digit, as a year does.
fn looks_rounded(written: Quantity, place: Fixed) -> bool {
    place >= written.step * 100
        && written.value >= place * 10
        && !figure::may_be_year(written.value)
}
