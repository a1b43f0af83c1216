//! What others said before a question.

/// What people said, oldest first, as the model is shown it. The newest lines that fit are kept.
pub fn quote(messages: impl DoubleEndedIterator<Item = (String, String)>) -> String {
    const MAX_CHARS: usize = 8000;
    let (mut lines, mut room) = (Vec::new(), MAX_CHARS);
    for (author, text) in messages.rev().filter(|(_, text)| !text.trim().is_empty()) {
        if room == 0 {
            lines.push("(earlier messages left out)".to_owned());
            break;
        }
        let kept: String = text.trim().chars().take(room).collect();
        room -= kept.chars().count();
        lines.push(format!(
            "{author}: {kept}{}",
            if kept.len() < text.trim().len() {
                "…"
            } else {
                ""
            }
        ));
    }
    lines.reverse();
    lines.join("\n")
}
