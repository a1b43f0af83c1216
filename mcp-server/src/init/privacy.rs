//! Decides what to leave out: whatever looks secret or personal by its name, type, comment or values, and the tables
//! that frameworks keep for themselves. People's names stay, since questions are asked by them.

use std::collections::HashMap;

use super::names::judge_name;
use super::plan::{PlannedColumn, PlannedTable, Reason, ends_in, has_any, is_among};
use super::vocabulary::*;
use super::{ids, lineage, values};
use crate::source::lexer::Mentions;
use crate::source::schema::TypeFamily;

/// Free text stays unless at least one value in this many is personal.
const PERSONAL_ONE_IN: usize = 10;

pub(super) fn leave_out(tables: &mut [PlannedTable]) {
    let table_reasons: Vec<_> = tables.iter().map(judge_table).collect();
    ids::mark(tables, &table_reasons);
    for (table, table_reason) in tables.iter_mut().zip(table_reasons) {
        for at in 0..table.columns.len() {
            let reason = table_reason.or_else(|| judge_column(&table.columns[at], table));
            let left_out = &mut table.columns[at].left_out;
            // That it is secret says more than that it has no grant.
            if left_out.is_none() || (*left_out == Some(Reason::NotGranted) && reason.is_some()) {
                *left_out = reason;
            }
        }
        while leave_out_generated(table) {}
    }
    // A view may be built on another view.
    while leave_out_of_views(tables) {}
}

/// Judges each column by itself, whatever was thought of its table.
pub(super) fn judge_columns(table: &mut PlannedTable) {
    for at in 0..table.columns.len() {
        table.columns[at].left_out = judge_column(&table.columns[at], table);
    }
    while leave_out_generated(table) {}
}

fn judge_table(table: &PlannedTable) -> Option<Reason> {
    let words = table.words();
    let joined = words.concat();
    if is_framework(table) {
        Some(Reason::Framework)
    } else if holds_credentials(table, &words) {
        Some(Reason::Secret)
    } else if has_any(PERSONAL_TABLES, &words)
        || PERSONAL_TABLE_PARTS
            .split_whitespace()
            .any(|part| joined.contains(part))
        || PRIVATE_COMMENT.is_match(&table.stored.comment)
    {
        Some(Reason::Personal)
    } else {
        None
    }
}

fn is_framework(table: &PlannedTable) -> bool {
    let namespace = &table.stored.namespace;
    let name = format!("_{}", table.words().join("_"));
    let has_ending = |endings: &str| endings.split_whitespace().any(|end| name.ends_with(end));
    FRAMEWORK_TABLE.is_match(&table.stored.bare_name)
        || is_among(FRAMEWORK_SCHEMAS, namespace)
        || FRAMEWORK_TABLES_BY_COLUMN
            .iter()
            .any(|(endings, columns)| has_ending(endings) && table.has_column(columns))
        || FRAMEWORK_SCHEMAS_BY_COLUMN
            .iter()
            .any(|(schema, columns)| schema == namespace && table.has_column(columns))
}

/// Tokens may be a model's, and keys a piano's, so a table of those needs another sign.
fn holds_credentials(table: &PlannedTable, words: &[String]) -> bool {
    let is_secret = |column: &PlannedColumn| {
        judge_name(&column.stored.name, column.family(), column.is_in_key) == Some(Reason::Secret)
    };
    if ends_in("token key", words) {
        return has_any(CREDENTIAL_KINDS, words)
            || table.has_column("key value")
            || table.columns.iter().any(is_secret);
    }
    ends_in(SECRET_TABLES, words) || has_any("password", words)
}

/// The value of a row in such a table may be any setting, a password too.
fn holds_settings(table: &PlannedTable) -> bool {
    let words = table.words();
    if ends_in(SETTINGS_TABLES_BY_COLUMN, &words) {
        return words.len() == 1
            || has_any(SETTING_OWNERS, &words)
            || table.has_column("key autoload option_name");
    }
    ends_in(SETTINGS_TABLES, &words) || words.last().is_some_and(|word| word.ends_with("meta"))
}

fn judge_column(column: &PlannedColumn, table: &PlannedTable) -> Option<Reason> {
    let family = column.family();
    let words = column.words();
    let is_text = [TypeFamily::Text, TypeFamily::Json].contains(&family);
    let comment = &column.stored.comment;
    // An id that only joins tables gives nothing away.
    if column.is_in_key && !is_text && ends_in("id key", &words) {
        return None;
    }

    let is_setting = is_text && ends_in(SETTING_COLUMNS, &words) && holds_settings(table);
    let is_about = has_any(ABOUT_WORDS, &words);
    if family == TypeFamily::Bytes
        || is_setting
        || (is_text && words == ["key"] && is_secret_key(column, table))
        || (is_text && !is_about && SECRET_COMMENT.is_match(comment))
    {
        return Some(Reason::Secret);
    }
    let is_personal = is_among("inet cidr macaddr", &column.stored.sql_type)
        || PRIVATE_COMMENT.is_match(comment)
        || (family != TypeFamily::Boolean && !is_about && PERSONAL_COMMENT.is_match(comment));
    judge_name(&column.stored.name, family, column.is_id)
        .or(is_personal.then_some(Reason::Personal))
        .or_else(|| judge_with_table(column, table))
        .or_else(|| judge_values(column))
}

/// A column that is called just `key` stays only if it is seen to hold names.
fn is_secret_key(column: &PlannedColumn, table: &PlannedTable) -> bool {
    if column.values.is_empty() {
        return !holds_settings(table);
    }
    let codes = column.values.iter().filter(|value| values::is_code(value));
    codes.count() * 2 > column.values.len()
}

/// Judges a plain name such as `number` by what its table holds.
fn judge_with_table(column: &PlannedColumn, table: &PlannedTable) -> Option<Reason> {
    let words = column.words();
    let is_flag_or_date = [TypeFamily::Boolean, TypeFamily::Date].contains(&column.family());
    if is_flag_or_date || ends_in("id count type kind status at", &words) {
        return None;
    }
    let mut subject = table.words();
    while subject.len() > 1 && ends_in(TABLE_FILLERS, &subject) {
        subject.pop();
    }
    PRIVATE_IN_TABLES
        .iter()
        .find(|(tables, columns, _)| ends_in(tables, &subject) && has_any(columns, &words))
        .map(|&(_, _, reason)| reason)
}

fn judge_values(column: &PlannedColumn) -> Option<Reason> {
    let count = |test: fn(&str) -> bool| column.values.iter().filter(|value| test(value)).count();
    let is_most = |count: usize| count * 2 > column.values.len();
    // One number in ten passes for a card's by chance.
    if column.family() == TypeFamily::Number {
        return is_most(count(values::is_personal)).then_some(Reason::Personal);
    }
    let words = column.words();
    let is_id = column.is_id || has_any(ID_WORDS, &words);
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
    // A version such as 1.4.2.0 looks like an IP address.
    if ends_in(VERSION_WORDS, &words) {
        return None;
    }
    let personal = count(values::is_personal);
    (personal > 0 && personal * PERSONAL_ONE_IN >= column.values.len()).then_some(Reason::Personal)
}

/// Leaves out a column that is computed from a private one. It returns whether there was one.
fn leave_out_generated(table: &mut PlannedTable) -> bool {
    for at in 0..table.columns.len() {
        let column = &table.columns[at];
        let (Some(sql), None) = (&column.stored.generated_sql, column.left_out) else {
            continue;
        };
        let mentions = Mentions::new(sql);
        let mut inputs = table
            .columns
            .iter()
            .filter(|input| mentions.has(&input.stored.name));
        if let Some(reason) = inputs.find_map(|input| if_private(input.left_out)) {
            table.columns[at].left_out = Some(reason);
            return true;
        }
    }
    false
}

fn if_private(reason: Option<Reason>) -> Option<Reason> {
    reason.filter(|reason| [Reason::Secret, Reason::Personal].contains(reason))
}

/// Leaves out each column of a view that shows a private one of another table. It returns whether there was any.
fn leave_out_of_views(tables: &mut [PlannedTable]) -> bool {
    let mut found = Vec::new();
    for traced in lineage::views(tables) {
        let mut private = HashMap::new();
        for table in traced.sources.iter().map(|&at| &tables[at]) {
            // A table that is left out whole has columns such as `id`, which any other may have too.
            for column in &table.columns {
                let reason = if table.is_offered() {
                    column.left_out
                } else {
                    judge_column(column, table)
                };
                if let Some(reason) = if_private(reason) {
                    private.insert(column.stored.name.to_lowercase(), reason);
                }
            }
        }
        for (position, column) in tables[traced.view]
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| column.left_out.is_none())
        {
            let inputs = lineage::inputs_of(&column.stored.name, traced.sql);
            if let Some(reason) = inputs.iter().find_map(|input| private.get(input)) {
                found.push((traced.view, position, *reason));
            }
        }
    }
    for &(at, position, reason) in &found {
        tables[at].columns[position].left_out = Some(reason);
    }
    !found.is_empty()
}
