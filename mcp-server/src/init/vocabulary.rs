//! The words and patterns by which `init` tells what is private. A list is words between white space, in lower case.
//! The words of tables are in the singular.

use std::sync::LazyLock;

use regex::Regex;

use super::plan::{Reason, regex};

const FRAMEWORK_TABLES: &str = r"(?xi)^(?:
    schema_(?:migrations?|info|version) | _?migrations?(?:_lock|_history)? | ar_internal_metadata | alembic_version
  | flyway_schema_history | databasechangelog(?:lock)? | __ef\w+ | sequelize_?meta | goose_db_version | _prisma_\w+
  | (?:django|knex|typeorm|doctrine|drizzle|hasura|hdb|active_storage|action_mailbox|solid_queue|solid_cache|good_job|que|oban
      |qrtz|celery|spring_session|oauth2?|telescope|hangfire|_airbyte|_litestream|_cf|pgboss)_\w+
  | auth_(?:group|permission|group_permissions|user_groups|user_user_permissions)
  | delayed_jobs | failed_jobs | job_batches | cache(?:_locks)? | good_jobs
  | asp_?net_?(?:user_?(?:tokens|logins|claims)|role_?claims)
)$";
pub(super) static FRAMEWORK_TABLE: LazyLock<Regex> = LazyLock::new(|| regex(FRAMEWORK_TABLES));
/// The schemas that hosted PostgreSQL and its usual tools keep for themselves.
pub(super) const FRAMEWORK_SCHEMAS: &str = "auth pgsodium supabase_migrations supabase_functions graphql hdb_catalog pgboss \
    graphile_worker drizzle hangfire _timescaledb_internal _timescaledb_catalog";
/// A table of one of these schemas is a framework's only if it has one of these columns.
pub(super) const FRAMEWORK_SCHEMAS_BY_COLUMN: [(&str, &str); 4] = [
    ("storage", "bucket_id file_size_limit avif_autodetection"),
    ("realtime", "claims topic"),
    ("vault", "secret"),
    ("cron", "jobid"),
];
/// The same for a table whose name has one of these endings.
pub(super) const FRAMEWORK_TABLES_BY_COLUMN: [(&str, &str); 5] = [
    (
        "_session",
        "sid sess session_key session_data session_token data payload token secret expires expire expires_at",
    ),
    ("_job", "payload"),
    ("_version", "whodunnit serialized_data"),
    (
        "_audit_log _auditlog _audit_trail _audittrail",
        "action event operation",
    ),
    (
        "_audit _audit_log _auditlog _audit_trail _audittrail _activity_log _activitylog _activity_trail",
        "actor actor_id causer_id auditable_type audited_changes changes diff old_value old_values old_data payload \
         properties table_name",
    ),
];

/// A table whose name ends in one of these holds nothing but credentials.
pub(super) const SECRET_TABLES: &str = "secret credential password apikey nonce otp";
/// Tokens and keys of these kinds are credentials.
pub(super) const CREDENTIAL_KINDS: &str = "api access auth refresh reset session signing encryption private ssh verification \
    stripe app consumer webhook master";
/// A table with one of these words is about the pay or health of people.
pub(super) const PERSONAL_TABLES: &str =
    "salary payroll payslip paycheck compensation diagnosi prescription disciplinary";
/// These count anywhere in a table's name, with its words run together.
pub(super) const PERSONAL_TABLE_PARTS: &str =
    "paystub payhistory medicalrecord medicalhistory healthrecord performancereview";
/// These words end a table's name without saying what it is about.
pub(super) const TABLE_FILLERS: &str =
    "detail info profile data record history master book number code account stub";
/// In a table about one of the first words, a column with one of the second is private.
pub(super) const PRIVATE_IN_TABLES: [(&str, &str, Reason); 6] = [
    (
        "employee staff worker contractor person people user member patient candidate applicant",
        "bonus pay comp ctc commission income hourly age lat lng lon latitude longitude cell notes performance \
         termination",
        Reason::Personal,
    ),
    (
        "pay bonus bonuse salary payroll payslip paycheck compensation",
        "amount amt rate gross net value cents",
        Reason::Personal,
    ),
    (
        "address",
        "line lat lng lon latitude longitude location number house building apartment unit",
        Reason::Personal,
    ),
    (
        "bank phone telephone",
        "number no num holder",
        Reason::Personal,
    ),
    (
        "medical health",
        "condition treatment notes",
        Reason::Personal,
    ),
    (
        "recovery backup verification reset invite mfa otp totp",
        "code codes value identifier",
        Reason::Secret,
    ),
];
/// A table whose name ends in one of these holds settings.
pub(super) const SETTINGS_TABLES: &str = "setting config configuration preference env";
/// These need another sign, such as one of the owners, since a product has options too.
pub(super) const SETTINGS_TABLES_BY_COLUMN: &str = "option variable parameter";
pub(super) const SETTING_OWNERS: &str = "app site system env environment config ci";
pub(super) const SETTING_COLUMNS: &str = "value val data json content config";

pub(super) const SECRET_WORDS: &str = "tok sid nonce signature mnemonic apikey";
/// A key is a secret unless its name says that it only sorts or identifies.
pub(super) const PLAIN_KEYS: &str = "sort primary foreign partition natural surrogate business lookup idempotency issue project \
    group cache translation locale feature flag event metric dimension row unique date \
    meta setting option attribute";
/// A number under one of these names is still a secret. Under any other, such as `input_tokens`, it is a count.
pub(super) const SECRET_NUMBERS: &str =
    "pin otp totp cvv cvc ssn passcode password pw pwd iban card account passport code security";
/// A name with one of these is about a thing, and does not hold it: `email_count`, `token_type`, `has_password`.
pub(super) const ABOUT_WORDS: &str = "count counts total rate ratio pct percent avg sold sent opened length size limit type kind \
    status state provider domain enabled verified required is has opt optin";

/// Under these names, random text is an id.
pub(super) const ID_WORDS: &str = "id uuid guid sha commit ref checksum";
pub(super) const VERSION_WORDS: &str = "version ver release build firmware";

/// These are personal whatever the other words and the type are, since a total or a flag of them tells as much.
pub(super) const ALWAYS_PERSONAL_WORDS: &str =
    "dob born ssn nino wage wages gender sex compensation";
/// The same, anywhere in a name with its words run together.
pub(super) const ALWAYS_PERSONAL_PARTS: &str = "birth salary salaries marital disabilit pregnan ethnicity religio sexual veteran \
    nationality nationalinsurance nationalidn socialsecurity nextofkin bloodtype bloodgroup visastatus";
pub(super) const PERSONAL_WORDS: &str = "phone telephone tel cellphone fax whatsapp address addr street postcode postal zipcode \
    passport payroll ip ipv diagnosis medical iban bic routing last4 useragent";
/// These count only at the end of a name, since `email_subject` and `mobile_os` are about something else.
pub(super) static PERSONAL_ENDING: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x) (?:^|_) (?: e?mails? | mobile | race | photo | zip | (?:ship|bill|deliver)_to
                         | (?:shipping|billing|delivery|mailing)_line )
                       (?:_(?:number|num|no|code|url|path))? $
             | (?:^|_) (?:home|street|postal|mailing|billing|shipping|e?mail|ip)address$
             | (?:phone|mobile)(?:number|no)$ | (?:home|work|mobile)phone$ | postalcode$",
    )
});
/// A number under these names is still personal, where `emails` may be a count.
pub(super) const PERSONAL_NUMBERS: &str =
    "phone telephone tel fax zip zipcode postcode postal payroll ip race routing last4";
pub(super) static PERSONAL_NUMBER_ENDING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:^|_)mobile$|(?:phone|mobile)_?(?:number|num|no)$"));
/// Any of the first words counts before any of the second.
pub(super) const PERSONAL_PAIRS: [(&str, &str); 9] = [
    ("bank", "account acct details"),
    ("sort", "code"),
    ("base basic annual hourly total gross net", "comp pay"),
    ("annual yearly household personal", "income"),
    ("pay", "rate"),
    ("national tax", "id number no"),
    ("driver drivers driving", "license licence"),
    ("user", "agent"),
    ("emergency", "contact"),
];

pub(super) static SECRET_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(?:password|passphrase|secret|cookie|credential|(?:api|private|signing|access|encryption|auth|refresh) (?:key|token))s?\b|\btoken\b";
    regex(pattern)
});
pub(super) static PERSONAL_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(?:salary|wages?|date of birth|birth ?date|home address|e-?mail address|phone number|social security|passport|bank account|medical|diagnosis)\b";
    regex(pattern)
});
/// What owners write on a column or a table that is not for everyone.
pub(super) static PRIVATE_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(?:pii|phi|personal (?:data|information)|confidential|restricted to|(?:hr|admins?|payroll|legal) only|(?:do not|don't|never) (?:share|expose|show|log))\b|(?:^|[^\w -]|[^e] )sensitive\b";
    regex(pattern)
});
