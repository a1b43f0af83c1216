//! The two ways to reach the server. Each speaks both eras of the protocol.

mod http;
mod stdio;

pub use http::{Listen, serve_http};
pub use stdio::serve_stdio;
