//! Estimates how many tokens a text takes. Costs are in quarters of a token.

const PER_TOKEN: usize = 4;
/// What one result may cost. It leaves room for the host's own lines under 25,000 tokens.
const MOST_FOR_ONE: usize = PER_TOKEN * 24_000;
/// However full the context is, a result gives its columns and a few values.
const LEAST_FOR_ONE: usize = PER_TOKEN * 150;

/// What the rest of one round's results may cost together.
pub struct RoundBudget {
    left: usize,
    results_left: usize,
}

impl Default for RoundBudget {
    fn default() -> Self {
        Self {
            left: usize::MAX,
            results_left: 1,
        }
    }
}

impl RoundBudget {
    pub fn new(tokens: usize, results: usize) -> Self {
        Self {
            left: tokens.saturating_mul(PER_TOKEN),
            results_left: results,
        }
    }

    /// An even share of what is left, so that small results leave more for those after them.
    pub fn for_next(&self) -> usize {
        (self.left / self.results_left.max(1)).clamp(LEAST_FOR_ONE, MOST_FOR_ONE)
    }

    pub fn spend(&mut self, text: &str) {
        self.left = self.left.saturating_sub(cost(text));
        self.results_left = self.results_left.saturating_sub(1);
    }
}

pub fn cost(text: &str) -> usize {
    text.bytes().map(byte_cost).sum()
}

/// As much of the text as the budget buys. It does not end inside a number, which would then read as another.
pub fn prefix_within(text: &str, budget: usize) -> &str {
    let mut spent = 0;
    for (offset, byte) in text.bytes().enumerate() {
        spent += byte_cost(byte);
        if spent > budget {
            let prefix = &text[..text.floor_char_boundary(offset)];
            let trimmed = prefix.trim_end_matches(|c: char| c.is_ascii_digit());
            return if trimmed.is_empty() { prefix } else { trimmed };
        }
    }
    text
}

/// A high guess, since no provider's tokenizer is at hand.
fn byte_cost(byte: u8) -> usize {
    match byte {
        b'a'..=b'z' => 1,
        b'A'..=b'Z' | b'0'..=b'9' | 0x80.. => 2,
        _ => 3,
    }
}
