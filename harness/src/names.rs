//! Reads the name of an enum's variant, as a person or a model typed it.

use std::str::FromStr;

use anyhow::{Result, anyhow};
use strum::VariantNames;

/// The variant of this name. The error lists the names that there are.
pub fn variant_named<T: FromStr + VariantNames>(name: &str) -> Result<T> {
    name.parse()
        .map_err(|_| anyhow!("{name:?} is not one of {}", T::VARIANTS.join(", ")))
}
