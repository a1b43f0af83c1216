//! What a model's work is counted in.

use serde::{Deserialize, Serialize};

/// The tokens of one reply, or of several added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    /// Input that was not read from the provider's cache.
    pub input: i64,
    pub cached: i64,
    pub output: i64,
}

impl Tokens {
    /// What counts against a budget: cached input counts a tenth.
    pub fn billed(self) -> i64 {
        self.input + self.cached / 10 + self.output
    }
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input += more.input;
        self.cached += more.cached;
        self.output += more.output;
    }
}
