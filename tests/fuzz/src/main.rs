//! libFuzzer's entry point. `FUZZ_TARGET` names the target; `tests/fuzz/run` builds and runs it.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fuzz::Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    fuzz::TARGETS
        .iter()
        .find(|(name, _)| *name == wanted)
        .expect("FUZZ_TARGET names a target")
        .1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
