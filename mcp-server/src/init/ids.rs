//! Finds the columns that join tables where no key is declared, so that their random values pass for no secrets.

use std::collections::HashSet;

use super::plan::{PlannedColumn, PlannedTable, Reason, ends_in, has_any, is_among, singular};
use super::vocabulary::CREDENTIAL_KINDS;

/// A value that starts with one of these is a credential, even among ids of the same form.
const SECRET_PREFIXES: &str = "tok token sk rk pk key secret whsec pat api sess";
const MAX_PREFIX_BYTES: usize = 8;

/// What the ids of a database are called, and look like.
#[derive(Default)]
struct KnownIds {
    /// The last word of each table's name.
    things: HashSet<String>,
    /// The words of each column that identifies its table's rows.
    names: HashSet<Vec<String>>,
    /// What the values of those start with, such as the `ch` of `ch_3Mml`.
    prefixes: HashSet<String>,
}

/// `reasons` says why each table is left out, if it is. The ids of those, such as a session's, may be secrets.
pub(super) fn mark(tables: &mut [PlannedTable], reasons: &[Option<Reason>]) {
    let mut known = KnownIds::default();
    for (table, reason) in tables.iter().zip(reasons) {
        if reason.is_none()
            && let Some(key) = own_key(table)
        {
            known.things.extend(table.words().pop());
            known.names.insert(key.words());
            known.prefixes.extend(prefix(key).map(str::to_owned));
        }
    }
    for table in tables {
        for at in 0..table.columns.len() {
            let column = &table.columns[at];
            table.columns[at].is_id =
                column.is_in_key || known.has_name(column, table) || known.has_form(column, table);
        }
    }
}

impl KnownIds {
    fn has_name(&self, column: &PlannedColumn, table: &PlannedTable) -> bool {
        let mut words = column.words();
        if has_any(CREDENTIAL_KINDS, &words) {
            return false;
        }
        let is_own_key = is_own_key(column, table);
        if ends_in("sk", &words) || (!is_own_key && self.names.contains(&words)) {
            return true;
        }
        if ends_in("key", &words) {
            words.pop();
        }
        let Some(thing) = words.last().map(|word| singular(word)) else {
            return false;
        };
        // Beside `clients.id`, a `client_key` is no id.
        self.things.contains(&thing) && (is_own_key || table.words().last() != Some(&thing))
    }

    /// A table whose own ids have a prefix also refers by such ids to things that have no table.
    fn has_form(&self, column: &PlannedColumn, table: &PlannedTable) -> bool {
        let Some(found) = prefix(column) else {
            return false;
        };
        !is_own_key(column, table)
            && !is_among(SECRET_PREFIXES, found)
            && (self.prefixes.contains(found) || own_key(table).and_then(prefix).is_some())
    }
}

/// A warehouse declares no keys, but puts each table's own first.
fn own_key(table: &PlannedTable) -> Option<&PlannedColumn> {
    let declared = table.columns.iter().find(|column| column.stored.is_key);
    declared.or(table.columns.first())
}

fn is_own_key(column: &PlannedColumn, table: &PlannedTable) -> bool {
    own_key(table).is_some_and(|key| key.stored.name == column.stored.name)
}

/// What stands before the only `_` of each sampled value, if that is short and always the same.
fn prefix(column: &PlannedColumn) -> Option<&str> {
    let (first, _) = column.values.first()?.split_once('_')?;
    let has_it = |value: &String| {
        let parts = value.split_once('_');
        parts.is_some_and(|(start, rest)| start == first && !rest.contains('_'))
    };
    (first.len() <= MAX_PREFIX_BYTES && column.values.iter().all(has_it)).then_some(first)
}
