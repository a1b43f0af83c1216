//! A form that a button opens, as each platform is given it.

use std::collections::HashMap;

/// What was typed or chosen in a form, by the names of its fields.
pub type FormValues = HashMap<String, String>;

/// One form. Sending it counts as a press of the button with its id.
pub struct ChatForm {
    pub id: String,
    pub title: String,
    pub submit: String,
    pub fields: Vec<FormField>,
}

/// One input of a [`ChatForm`].
#[derive(Default)]
pub struct FormField {
    pub name: &'static str,
    pub label: String,
    /// What it holds at first.
    pub value: String,
    pub max_chars: usize,
    pub is_optional: bool,
    /// If there are any, it takes one of these.
    pub choices: Vec<String>,
}

/// The start of `text`, for a platform that takes no more.
pub fn shortened(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars).collect()
}
