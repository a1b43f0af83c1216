//! What a column's name says about its numbers.

/// These end the name of a column of labels, in which `1.10` is not 1.1.
const KEY_WORDS: &str = "chapter clause code id key release section version";
/// These end the name of a column of codes, in which spaces and points do not group thousands.
const CODE_WORDS: &str = "fax iban ip phone postal postcode ssn tel telephone zip";
/// These may end the name of a column of codes, or of amounts.
const MAYBE_CODE_WORDS: &str = "account mobile";
const MONEY_WORDS: &str = "amount amt balance betrag budget charge cost costs credit debit discount expense expenses \
    fee fees gross importe income kosten montant net paid payment precio preis price prices prix profit revenue \
    revenues salary sales spend subtotal tax total turnover umsatz vat wage wages";
const MEASURE_WORDS: &str =
    "distance duration height hours length qty quantity rate score temperature volume weight width";

/// What a column is named as.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NamedAs {
    Key,
    Code,
    MaybeCode,
    Money,
    Measure,
    Other,
}

impl NamedAs {
    /// The last word counts most, so `Cost Code` is a key and `Sales Phone` a code.
    pub fn of(column_name: &str) -> Self {
        let words = text::words_of_name(column_name);
        let is_in = |word: &String, list: &str| list.split(' ').any(|listed| listed == word);
        let ends_with = |list| words.last().is_some_and(|word| is_in(word, list));
        let has = |list| words.iter().any(|word| is_in(word, list));
        if ends_with(CODE_WORDS) {
            Self::Code
        } else if ends_with(KEY_WORDS) {
            Self::Key
        } else if ends_with(MAYBE_CODE_WORDS) {
            Self::MaybeCode
        } else if has(MONEY_WORDS) {
            Self::Money
        } else if words.first().is_some_and(|word| word == "phone") {
            Self::Code
        } else if has(MEASURE_WORDS) {
            Self::Measure
        } else {
            Self::Other
        }
    }
}
