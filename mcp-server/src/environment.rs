//! What the program that starts the server tells it.

use std::ffi::OsString;
use std::path::PathBuf;

/// What the server needs to know beyond its configuration.
pub struct Environment {
    /// What the configuration's paths are relative to.
    pub folder: PathBuf,
    /// A program, with its arguments, that calls [`extract_pdf`](crate::extract_pdf).
    pub pdf_command: Vec<OsString>,
}
