//! What a model's work is counted in.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// A low guess, for fitting text into a context.
pub const BYTES_PER_TOKEN: usize = 3;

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

/// The tokens of attempts that broke off or were given up, which the provider bills all the same.
#[derive(Default)]
pub struct WastedTokens(Mutex<Tokens>);

/// One attempt's tokens so far. Dropping it counts them as wasted.
pub(super) struct OpenAttempt<'a> {
    pub so_far: Tokens,
    pub wasted: &'a WastedTokens,
}

impl WastedTokens {
    pub fn take(&self) -> Tokens {
        std::mem::take(&mut self.0.lock())
    }
}

impl Drop for OpenAttempt<'_> {
    fn drop(&mut self) {
        *self.wasted.0.lock() += self.so_far;
    }
}
