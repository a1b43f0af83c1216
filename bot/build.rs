//! Links a release by `layout.ld`.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=layout.ld");
    // Rust brings its own linker for this target. Another, such as mold, may not read the script.
    let has_own_linker = var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu")
        && var("RUSTC_LINKER").is_err()
        && !var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("link"));
    if has_own_linker && var("PROFILE").is_ok_and(|profile| profile == "release") {
        println!("cargo::rustc-link-arg-bins=-T{}/layout.ld", env!("CARGO_MANIFEST_DIR"));
    }
}
