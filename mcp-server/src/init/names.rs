//! Tells a secret or personal column, or field of JSON, by its name and type alone.

use secrets::is_secret_column;

use super::plan::{Reason, ends_in, has_any, is_among, singular, words};
use super::vocabulary::*;
use crate::source::schema::TypeFamily;

/// `is_id` says that it is known to join tables.
pub(super) fn judge_name(name: &str, family: TypeFamily, is_id: bool) -> Option<Reason> {
    let words = words(name);
    let is_always_personal = is_always_personal(&words);
    // SQLite keeps `password_changed_at` as text or as a number.
    let is_date = family == TypeFamily::Date || ends_in("at on date time", &words);
    if family == TypeFamily::Boolean || is_date {
        return is_always_personal.then_some(Reason::Personal);
    }
    let has_pair = PERSONAL_PAIRS.iter().any(|(firsts, seconds)| {
        words
            .windows(2)
            .any(|pair| is_among(firsts, &pair[0]) && is_among(seconds, &pair[1]))
    });
    if has_any(ABOUT_WORDS, &words) && !has_pair && !is_always_personal {
        return None;
    }
    if is_secret(name, &words, family, is_id) {
        return Some(Reason::Secret);
    }
    let is_personal = if family == TypeFamily::Number {
        has_any(PERSONAL_NUMBERS, &words) || PERSONAL_NUMBER_ENDING.is_match(&words.join("_"))
    } else {
        has_any(PERSONAL_WORDS, &words) || PERSONAL_ENDING.is_match(&words.join("_"))
    };
    (is_always_personal || has_pair || is_personal).then_some(Reason::Personal)
}

fn is_always_personal(words: &[String]) -> bool {
    let joined = words.concat();
    let mut parts = ALWAYS_PERSONAL_PARTS.split_whitespace();
    has_any(ALWAYS_PERSONAL_WORDS, words) || parts.any(|part| joined.contains(part))
}

fn is_secret(name: &str, words: &[String], family: TypeFamily, is_id: bool) -> bool {
    if family == TypeFamily::Number {
        return is_secret_column(name) && has_any(SECRET_NUMBERS, words);
    }
    let is_secret_key = match words {
        [.., kind, last] if last == "key" => !is_id && !is_among(PLAIN_KEYS, &singular(kind)),
        _ => false,
    };
    is_secret_key || is_secret_column(name) || has_any(SECRET_WORDS, words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_judged(names: &str, family: TypeFamily, expected: Option<Reason>) {
        for name in names.split_whitespace() {
            assert_eq!(judge_name(name, family, false), expected, "{name}");
        }
    }

    #[test]
    fn a_name_is_judged_with_its_type() {
        use TypeFamily::{Boolean, Date, Number, Text};
        assert_judged(
            "psp_tok stripe_key otp_seed sid api_token PasswordHash",
            Text,
            Some(Reason::Secret),
        );
        assert_judged("pin card_number", Number, Some(Reason::Secret));
        assert_judged(
            "home_addr BillingAddress address2 last_ip Mobile bank_account gender",
            Text,
            Some(Reason::Personal),
        );
        assert_judged(
            "salary base_comp_c phone total_comp",
            Number,
            Some(Reason::Personal),
        );
        assert_judged("dob BirthDate", Date, Some(Reason::Personal));
        assert_judged(
            "input_tokens pass_rate cookies_sold salt_mg emails_sent customer_key address_id",
            Number,
            None,
        );
        assert_judged(
            "first_name city shipping sort_key token_type email_verified_at tracking_no",
            Text,
            None,
        );
        assert_judged("password_changed_at", Date, None);
        assert_judged("mfa", Boolean, None);
    }

    #[test]
    fn no_other_word_or_type_excuses_a_strong_word() {
        let personal = Some(Reason::Personal);
        assert_judged(
            "total_salary salary_rate annual_income mobile",
            TypeFamily::Number,
            personal,
        );
        assert_judged("has_disability is_pregnant", TypeFamily::Boolean, personal);
        assert_judged(
            "marital_status disability_status dateofbirth homeaddress phonenumber maritalstatus \
             national_insurance_number sexual_orientation next_of_kin shipping_line1 sort_code",
            TypeFamily::Text,
            personal,
        );
    }

    #[test]
    fn a_weak_word_counts_only_at_the_end() {
        assert_judged(
            "work_email email2 email_address mobile_number",
            TypeFamily::Text,
            Some(Reason::Personal),
        );
        assert_judged(
            "email_subject email_campaign_name mobile_os race_name meta_key",
            TypeFamily::Text,
            None,
        );
        assert_judged(
            "hourly_rate net_income billing_line_total",
            TypeFamily::Number,
            None,
        );
    }
}
