//! The words in the name of a tool, a column or a setting.

/// The lower-case words of `totalCents`, `total_cents`, `Total (cents)` or `DBCreateRow`.
pub fn words_of_name(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in name.split(|letter: char| !letter.is_alphanumeric()) {
        let letters: Vec<char> = run.chars().collect();
        let mut word = String::new();
        for (at, letter) in letters.iter().enumerate() {
            if starts_word(&letters, at) {
                words.push(std::mem::take(&mut word));
            }
            word.extend(letter.to_lowercase());
        }
        if !word.is_empty() {
            words.push(word);
        }
    }
    words
}

/// Whether a new word of a camel-case name starts at this letter.
fn starts_word(letters: &[char], at: usize) -> bool {
    if at == 0 || !letters[at].is_uppercase() {
        return false;
    }
    if letters[at - 1].is_lowercase() {
        return true;
    }
    // The last capital of `APIKey` starts a word, but that of the plural `IDs` does not.
    let mut tail = letters[at + 1..]
        .iter()
        .take_while(|letter| letter.is_lowercase());
    match tail.next() {
        None => false,
        Some('s') => tail.next().is_some(),
        Some(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::words_of_name;

    #[test]
    fn every_case_convention_gives_the_same_words() {
        for (name, words) in [
            ("totalCents", "total cents"),
            ("total_cents", "total cents"),
            ("Total (cents)", "total cents"),
            ("TOTAL-CENTS", "total cents"),
            ("DBCreateRow", "db create row"),
            ("userIDs", "user ids"),
            ("v2Delete", "v2 delete"),
            ("fjöldiPantana", "fjöldi pantana"),
            ("__", ""),
        ] {
            assert_eq!(words_of_name(name).join(" "), words, "{name}");
        }
    }
}
