//! Text as people type it when they search.

/// Lower-case ASCII for `text`, so that `Guðrún`, `GUDRUN` and `gudrun` are equal.
pub fn fold(text: &str) -> String {
    let mut folded = deunicode::deunicode_with_tofu(text, "");
    folded.make_ascii_lowercase();
    folded
}

#[cfg(test)]
mod tests {
    use super::fold;

    #[test]
    fn case_and_accents_are_ignored() {
        assert_eq!(fold("Guðrún Þórsdóttir"), "gudrun thorsdottir");
        assert_eq!(fold("MOTÖRHEAD"), "motorhead");
        assert_eq!(fold("Cafe\u{301}"), fold("Café"));
    }
}
