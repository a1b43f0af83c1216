//! Links a release by `layout.ld`.

use std::env::var;
use std::fs;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=layout.ld");
    // Rust brings its own linker for this target. Another, such as mold, may not read the script.
    let has_own_linker = var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu")
        && var("RUSTC_LINKER").is_err()
        && !var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("link"));
    if has_own_linker && var("PROFILE").is_ok_and(|profile| profile == "release") {
        // Cargo follows this folder when a checkout is moved.
        let script = format!("{}/layout.ld", var("OUT_DIR")?);
        fs::copy("layout.ld", &script)?;
        println!("cargo::rustc-link-arg-bins=-T{script}");
    }
    Ok(())
}
