//! What others said before a question.

/// What people said, oldest first, as the model is shown it. The newest lines that fit are kept.
const MAX_CHARS: usize = 8000;

/// Quotes messages for the model. Each is an author and a text, oldest first. The newest that fit are kept.
pub fn quote(messages: &[(String, String)]) -> String {
    let mut lines = Vec::new();
    let mut room = MAX_CHARS;
    for (author, text) in messages.iter().rev() {
        let text = text.trim();
        if text.is_empty() {
            continue;
        }
        if room == 0 {
            lines.push("(earlier messages left out)".to_owned());
            break;
        }
        let kept: String = text.chars().take(room).collect();
        room -= kept.chars().count();
        let ellipsis = if kept.len() < text.len() { "…" } else { "" };
        lines.push(format!("{author}: {kept}{ellipsis}"));
    }
    lines.reverse();
    lines.join("\n")
}
