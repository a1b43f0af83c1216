//! Decides what to leave out: whatever looks secret or personal by its name, type, comment or values, and the tables
//! that frameworks keep for themselves. People's names stay, since questions are asked by them.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use secrets::is_secret_column;

use super::plan::{PlannedColumn, PlannedTable, Reason, is_among, singular, words};
use super::values;
use crate::source::lexer::{self, Mentions, TokenKind};
use crate::source::schema::TypeFamily;

const FRAMEWORK_TABLES: &str = r"(?xi)^(?:
    schema_(?:migrations?|info|version) | _?migrations?(?:_lock|_history)? | ar_internal_metadata | alembic_version
  | flyway_schema_history | databasechangelog(?:lock)? | __ef\w+ | sequelize_?meta | goose_db_version | _prisma_\w+
  | (?:django|knex|typeorm|doctrine|drizzle|hasura|hdb|active_storage|action_mailbox|solid_queue|solid_cache|good_job|que|oban
      |qrtz|celery|spring_session|oauth2?|telescope|hangfire|_airbyte|_litestream|_cf|pgboss)(?:_\w+|s)
  | auth_(?:group|permission|group_permissions|user_groups|user_user_permissions)
  | delayed_jobs | failed_jobs | job_batches | cache(?:_locks)? | (?:audit|activity)_?(?:logs?|trails?) | audits
  | asp_?net_?(?:user_?(?:tokens|logins|claims)|role_?claims)
)$";
/// The schemas that hosted PostgreSQL and its usual tools keep for themselves.
const FRAMEWORK_SCHEMAS: &str = "auth storage realtime vault pgsodium supabase_migrations supabase_functions graphql \
    hdb_catalog pgboss graphile_worker drizzle hangfire cron topology tiger _timescaledb_internal _timescaledb_catalog";
/// A table of sessions, jobs or versions is a framework's only if it has one of these columns.
const FRAMEWORK_BY_COLUMN: [(&str, &str); 3] = [
    (
        "session",
        "sid sess session_key session_data session_token data payload token secret expires expire expires_at",
    ),
    ("job", "payload"),
    ("version", "whodunnit"),
];

/// A table whose name ends in one of these holds nothing but credentials.
const SECRET_TABLES: &str = "token secret credential password key apikey nonce otp";
/// The same for the pay, health and addresses of people.
const PERSONAL_TABLES: &str = "salary payroll payslip paycheck compensation diagnosi prescription";
/// The value of a row in such a table may be any setting, a password too.
const SETTINGS_TABLES: &str =
    "setting config configuration option preference env variable parameter";
const SETTING_COLUMNS: &str = "value val data json content config";

const SECRET_WORDS: &str = "tok sid nonce signature mnemonic apikey";
/// A key is a secret unless its name says that it only sorts or identifies.
const PLAIN_KEYS: &str = "sort primary foreign partition natural surrogate business lookup idempotency issue project \
    group cache translation locale feature flag event metric dimension row unique date";
/// A number under one of these names is still a secret. Under any other, such as `input_tokens`, it is a count.
const SECRET_NUMBERS: &str =
    "pin otp totp cvv cvc ssn passcode password pw pwd iban card account passport code security";
/// A name with one of these is about a thing, and does not hold it: `email_count`, `token_type`, `has_password`.
const ABOUT_WORDS: &str = "count counts total rate ratio pct percent avg sold sent opened length size limit type kind \
    status state provider domain enabled verified required is has opt optin";

const PERSONAL_WORDS: &str = "email emails mail phone telephone tel mobile cellphone fax whatsapp address addr street \
    postcode postal zip zipcode dob birth birthday birthdate born ssn nino passport salary salaries wage wages \
    compensation payroll ip ipv gender sex race ethnicity religion marital disability diagnosis medical iban bic routing \
    last4 useragent photo";
/// Any of the first words counts before any of the second.
const PERSONAL_PAIRS: [(&str, &str); 7] = [
    ("bank", "account acct details"),
    ("base annual hourly total gross net", "comp pay"),
    ("pay hourly", "rate"),
    ("national tax", "id number no"),
    ("driver drivers driving", "license licence"),
    ("user", "agent"),
    ("emergency", "contact"),
];
/// In a table of people these are personal too.
const PERSONAL_OF_PEOPLE: &str =
    "bonus pay comp commission age lat lng lon latitude longitude cell notes";
const PEOPLE_TABLES: &str =
    "employee staff worker person people user member patient candidate applicant";
/// A number under these names is still personal, where `emails` or `mobile` may be a count.
const PERSONAL_NUMBERS: &str = "phone telephone tel fax zip zipcode postcode postal dob birth born ssn salary salaries wage \
    wages compensation payroll ip gender sex race ethnicity religion routing last4";
/// Free text stays unless at least one value in this many is personal.
const PERSONAL_ONE_IN: usize = 10;

static FRAMEWORK_TABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(FRAMEWORK_TABLES).expect("a valid pattern"));
static SECRET_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(?:password|passphrase|secret|token|cookie|credential|(?:api|private|signing|access|encryption) key)s?\b";
    Regex::new(pattern).expect("a valid pattern")
});
static PERSONAL_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(?:salary|wages?|date of birth|birth ?date|home address|e-?mail address|phone number|social security|passport|bank account|medical|diagnosis)\b";
    Regex::new(pattern).expect("a valid pattern")
});
/// What owners write on a column or a table that is not for everyone.
static PRIVATE_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(?:pii|phi|personal (?:data|information)|confidential|restricted to|(?:hr|admins?|payroll|legal) only|(?:do not|don't|never) (?:share|expose|show|log))\b|(?:^|[^\w -]|[^e] )sensitive\b";
    Regex::new(pattern).expect("a valid pattern")
});

pub(super) fn leave_out(tables: &mut [PlannedTable]) {
    for table in &mut *tables {
        let table_reason = judge_table(table);
        for at in 0..table.columns.len() {
            let reason = table_reason.or_else(|| judge_column(&table.columns[at], table));
            let left_out = &mut table.columns[at].left_out;
            // That it is secret says more than that it has no grant.
            if left_out.is_none() || (*left_out == Some(Reason::NotGranted) && reason.is_some()) {
                *left_out = reason;
            }
        }
    }
    // A view may be built on another view.
    while leave_out_of_views(tables) {}
}

/// Judges each column by itself, whatever was thought of its table.
pub(super) fn judge_columns(table: &mut PlannedTable) {
    for at in 0..table.columns.len() {
        table.columns[at].left_out = judge_column(&table.columns[at], table);
    }
}

fn judge_table(table: &PlannedTable) -> Option<Reason> {
    let words = table.words();
    let last = words.last().map_or("", String::as_str);
    let has_column = |names: &str| {
        table
            .columns
            .iter()
            .any(|column| is_among(names, &column.words().join("_")))
    };
    let is_framework = FRAMEWORK_TABLE.is_match(&table.stored.bare_name)
        || is_among(FRAMEWORK_SCHEMAS, &table.stored.namespace)
        || FRAMEWORK_BY_COLUMN
            .iter()
            .any(|(name, columns)| last == *name && has_column(columns));
    if is_framework {
        Some(Reason::Framework)
    } else if is_among(SECRET_TABLES, last) || words.iter().any(|word| word == "password") {
        Some(Reason::Secret)
    } else if words.iter().any(|word| is_among(PERSONAL_TABLES, word))
        || PRIVATE_COMMENT.is_match(&table.stored.comment)
    {
        Some(Reason::Personal)
    } else {
        None
    }
}

fn judge_column(column: &PlannedColumn, table: &PlannedTable) -> Option<Reason> {
    let family = column.family();
    let words = column.words();
    let table_is = |list: &str| {
        table
            .words()
            .last()
            .is_some_and(|word| is_among(list, word))
    };
    let is_text = [TypeFamily::Text, TypeFamily::Json].contains(&family);
    let comment = &column.stored.comment;
    // An id that only joins tables gives nothing away.
    if column.is_in_key && !is_text && words.last().is_some_and(|word| is_among("id key", word)) {
        return None;
    }

    let is_setting = is_text
        && table_is(SETTINGS_TABLES)
        && words
            .last()
            .is_some_and(|word| is_among(SETTING_COLUMNS, word));
    let is_about = words.iter().any(|word| is_among(ABOUT_WORDS, word));
    if family == TypeFamily::Bytes
        || is_setting
        || (is_text && !is_about && SECRET_COMMENT.is_match(comment))
    {
        return Some(Reason::Secret);
    }
    let is_personal = is_among("inet cidr macaddr", &column.stored.sql_type)
        || PRIVATE_COMMENT.is_match(comment)
        || (family != TypeFamily::Boolean && !is_about && PERSONAL_COMMENT.is_match(comment))
        || (table_is(PEOPLE_TABLES)
            && !is_about
            && words.iter().any(|word| is_among(PERSONAL_OF_PEOPLE, word)));
    let by_name = judge_name(&column.stored.name, family, column.is_in_key);
    by_name
        .or(is_personal.then_some(Reason::Personal))
        .or_else(|| judge_values(column))
}

fn judge_name(name: &str, family: TypeFamily, is_in_key: bool) -> Option<Reason> {
    let words = words(name);
    let has = |list: &str| words.iter().any(|word| is_among(list, word));
    let has_pair = PERSONAL_PAIRS.iter().any(|(firsts, seconds)| {
        words
            .windows(2)
            .any(|pair| is_among(firsts, &pair[0]) && is_among(seconds, &pair[1]))
    });
    if family == TypeFamily::Boolean || (has(ABOUT_WORDS) && !has_pair) {
        return None;
    }
    // SQLite keeps `password_changed_at` as text or as a number.
    if family == TypeFamily::Date
        || words
            .last()
            .is_some_and(|word| is_among("at on date time", word))
    {
        return has("dob birth birthday birthdate born").then_some(Reason::Personal);
    }
    let is_secret = match &words[..] {
        _ if family == TypeFamily::Number => is_secret_column(name) && has(SECRET_NUMBERS),
        [.., kind, last]
            if last == "key" && !is_in_key && !is_among(PLAIN_KEYS, &singular(kind)) =>
        {
            true
        }
        _ => is_secret_column(name) || has(SECRET_WORDS),
    };
    let is_personal = has_pair
        || has(if family == TypeFamily::Number {
            PERSONAL_NUMBERS
        } else {
            PERSONAL_WORDS
        });
    if is_secret {
        Some(Reason::Secret)
    } else {
        is_personal.then_some(Reason::Personal)
    }
}

fn judge_values(column: &PlannedColumn) -> Option<Reason> {
    let count = |test: fn(&str) -> bool| column.values.iter().filter(|value| test(value)).count();
    let is_most = |count: usize| count * 2 > column.values.len();
    // One number in ten passes for a card's by chance.
    if column.family() == TypeFamily::Number {
        return is_most(count(values::is_personal)).then_some(Reason::Personal);
    }
    let words = column.words();
    let is_id = column.is_in_key
        || words
            .iter()
            .any(|word| is_among("id uuid guid sha commit ref checksum", word));
    if count(values::is_secret) > 0 || (!is_id && is_most(count(values::is_random))) {
        return Some(Reason::Secret);
    }
    let mut fields: Vec<_> = column
        .values
        .iter()
        .flat_map(|value| values::fields(value))
        .collect();
    fields.sort_unstable();
    fields.dedup();
    for (name, is_number) in fields {
        let family = if is_number {
            TypeFamily::Number
        } else {
            TypeFamily::Text
        };
        if let Some(reason) = judge_name(name, family, false) {
            return Some(reason);
        }
    }
    let personal = count(values::is_personal);
    (personal > 0 && personal * PERSONAL_ONE_IN >= column.values.len()).then_some(Reason::Personal)
}

/// Leaves out each column of a view that shows a private one of another table. It returns whether there was any.
fn leave_out_of_views(tables: &mut [PlannedTable]) -> bool {
    let mut found = Vec::new();
    for (at, view) in tables.iter().enumerate() {
        let Some(sql) = &view.stored.view_sql else {
            continue;
        };
        let mentions = Mentions::new(sql);
        let mut private = HashMap::new();
        for table in tables.iter().filter(|table| {
            table.stored.name != view.stored.name && mentions.has(&table.stored.bare_name)
        }) {
            // A table that is left out whole has columns such as `id`, which any other may have too.
            for column in &table.columns {
                let reason = if table.is_offered() {
                    column.left_out
                } else {
                    judge_column(column, table)
                };
                if let Some(reason @ (Reason::Secret | Reason::Personal)) = reason {
                    private.insert(column.stored.name.to_lowercase(), reason);
                }
            }
        }
        for (position, column) in view
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| column.left_out.is_none())
        {
            let inputs = inputs_of(&column.stored.name, sql);
            if let Some(reason) = inputs.iter().find_map(|input| private.get(input)) {
                found.push((at, position, *reason));
            }
        }
    }
    for &(at, position, reason) in &found {
        tables[at].columns[position].left_out = Some(reason);
    }
    !found.is_empty()
}

/// The names that a view's column is made from, in lower case: its own, and those in each item that it ends.
fn inputs_of(column: &str, view_sql: &str) -> Vec<String> {
    let tokens: Vec<_> = lexer::tokens(view_sql)
        .filter(|(kind, _)| *kind != TokenKind::Blank)
        .collect();
    let name_at = |at: usize| {
        tokens
            .get(at)
            .and_then(|&(kind, text)| lexer::name(kind, text))
            .map(|name| name.to_lowercase())
    };
    let mut inputs = vec![column.to_lowercase()];
    // Going backwards meets an outer alias before the inner one that it uses, or else on the second pass.
    for end in (0..tokens.len()).rev().chain(0..tokens.len()) {
        let ends_item = tokens
            .get(end + 1)
            .is_none_or(|(_, next)| *next == "," || next.eq_ignore_ascii_case("from"));
        if !ends_item || !name_at(end).is_some_and(|name| inputs.contains(&name)) {
            continue;
        }
        let mut depth = 0;
        for at in (0..end).rev() {
            match tokens[at].1 {
                ")" => depth += 1,
                "(" | "," if depth == 0 => break,
                "(" => depth -= 1,
                text if depth == 0 && text.eq_ignore_ascii_case("select") => break,
                _ => inputs.extend(name_at(at)),
            }
        }
    }
    inputs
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
    fn a_views_column_is_traced_through_aliases() {
        let sql = "SELECT id, upper(x.h) AS blob, b FROM (SELECT u.id, coalesce(pwd, '') h, b FROM users u) x";
        let has_password = |column| inputs_of(column, sql).contains(&"pwd".to_owned());
        assert_eq!(["id", "blob", "b"].map(has_password), [false, true, false]);
    }
}
