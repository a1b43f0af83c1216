//! The two ways to reach the server. Each speaks MCP's revisions with and without `initialize`.

mod http;
#[cfg(unix)]
mod polled;
mod stdio;

pub use http::{Listen, serve_http};
pub use stdio::serve_stdio;
