//! What each test of the binary starts from: `use crate::support::*;`.
//!
//! ```text
//! on_both_platforms!(a_mention_is_answered);
//!
//! fn a_mention_is_answered(app: &App, chat: &Chat) {
//!     app.approve(json!({"limits": {"rounds": 3}}));
//!     app.serve(chat);
//!     chat.by(chat.bob).ask(&Order::new(1));
//!     assert_eq!(app.exchange("ORD-000001")["user"], chat.bob);
//! }
//! ```

pub use doubles::*;
pub use serde_json::{Value, json};

/// A new installation of the binary under test.
pub fn app() -> App {
    App::new(env!("CARGO_BIN_EXE_onlooker"))
}

/// Makes a test on Slack and one on Discord of each `fn(&App, &Chat)`.
#[macro_export]
macro_rules! on_both_platforms {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn slack() {
                let app = $crate::support::app();
                super::$test(&app, &app.slack.chat());
            }

            #[test]
            fn discord() {
                let app = $crate::support::app();
                super::$test(&app, &app.discord.chat());
            }
        }
    )+};
}
pub use crate::on_both_platforms;
