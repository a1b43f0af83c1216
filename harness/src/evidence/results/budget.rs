//! Estimates how many tokens a text takes. Costs are in quarters of a token.

/// What one result may cost. It leaves room for the host's own lines under 25,000 tokens.
pub const RESULT_BUDGET: usize = 4 * 24_000;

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
