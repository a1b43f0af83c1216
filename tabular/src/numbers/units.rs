//! The units that may stand beside a number.

/// What a unit is a unit of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnitFamily {
    Currency,
    Percent,
    /// A weight, a length or the like.
    Measure,
}

const CURRENCY_SIGNS: &str = "$€£¥₹₩₽₺₪₫₱฿₴₦₡₵₸元円원＄￥￡";
const CURRENCY_WORDS: &str =
    "kr Kr KR dkr Dkr nkr Nkr zł Kč Ft lei лв руб грн din kn Fr SFr Rs Rp RM R S/ Ksh KSh TL";
const CURRENCY_CODES: &str = "AED ARS AUD BDT BGN BHD BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GHS HKD HUF IDR ILS \
    INR ISK JOD JPY KES KRW KWD KZT LKR MAD MXN MYR NGN NOK NZD OMR PEN PHP PKR PLN QAR RMB RON RSD RUB SAR SEK SGD \
    THB TND TRY TWD TZS UAH UGX USD UYU VND XAF XOF ZAR";
const MEASURES: &str = "kg g mg t lb lbs oz km m cm mm mi ft l L ml m² m³ kWh MWh kW KB MB GB TB h hrs hours min ms \
    days pcs units °C °F";
/// Where these are used, a comma groups thousands and a point starts the fraction.
const WRITTEN_WITH_A_POINT: &str = "$ US$ A$ C$ CA$ HK$ NZ$ S$ £ ¥ ₹ ₩ ₪ ₱ ฿ 元 円 원 Rs RM USD GBP JPY CNY INR KRW \
    AUD NZD HKD SGD MXN KWD BHD OMR JOD lb lbs oz mi ft";

impl UnitFamily {
    pub fn of(unit: &str) -> Option<Self> {
        if matches!(unit, "%" | "％") {
            return Some(Self::Percent);
        }
        // A sign may follow its country's letters, as in `R$` and `US$`.
        let sign = unit.trim_start_matches(|letter: char| letter.is_ascii_uppercase());
        let is_sign = unit.len() - sign.len() <= 3
            && sign.chars().count() == 1
            && CURRENCY_SIGNS.contains(sign);
        if is_sign || is_listed(unit, CURRENCY_WORDS) || is_listed(unit, CURRENCY_CODES) {
            return Some(Self::Currency);
        }
        is_listed(unit, MEASURES).then_some(Self::Measure)
    }
}

pub(crate) fn is_written_with_a_point(unit: &str) -> bool {
    is_listed(unit, WRITTEN_WITH_A_POINT)
}

/// Takes a unit off either end of the field.
pub(super) fn split_unit(field: &str) -> (Option<&str>, &str) {
    let field = field.trim();
    let ends_unit =
        |sign: char| sign.is_ascii_digit() || sign.is_whitespace() || "+-−–—()".contains(sign);

    let (prefix, rest) = field.split_at(field.find(ends_unit).unwrap_or(field.len()));
    // After a sign a point starts the number, as in `$.50`. After letters it ends an abbreviation.
    let abbreviation = prefix.strip_suffix('.').unwrap_or(prefix);
    let is_letters = abbreviation.ends_with(char::is_alphabetic);
    // Letters that touch the digits, as in `R12` or `USD1`, may as well be a code.
    let is_apart = !is_letters
        || abbreviation != prefix
        || rest.starts_with(char::is_whitespace)
        || rest.contains(['.', ',']);
    if is_apart && UnitFamily::of(abbreviation) == Some(UnitFamily::Currency) {
        let rest = if is_letters {
            rest
        } else {
            &field[abbreviation.len()..]
        };
        return (Some(abbreviation), rest.trim());
    }

    let rest = field.trim_end_matches(|sign| !ends_unit(sign));
    let suffix = &field[rest.len()..];
    let abbreviation = suffix.strip_suffix('.').unwrap_or(suffix);
    let is_apart = abbreviation.len() > 1
        || abbreviation == "%"
        || abbreviation == "$"
        || rest.ends_with(char::is_whitespace);
    if is_apart && UnitFamily::of(abbreviation).is_some() {
        return (Some(abbreviation), rest.trim());
    }
    (None, field)
}

fn is_listed(word: &str, list: &str) -> bool {
    !word.is_empty() && list.split_ascii_whitespace().any(|listed| listed == word)
}
