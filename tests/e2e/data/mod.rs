//! `onlooker data`. Its PostgreSQL tests are in `tests/interop`.

mod api;
mod client;
mod documents;
mod faults;
mod init;
mod meaning;
mod serving;
mod snapshots;
mod sqlite;
mod sums;

use client::*;

const SHOP: &str = "
    CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT, email TEXT UNIQUE, password_hash TEXT);
    INSERT INTO customer VALUES (1, 'Guðrún Jónsdóttir', 'z@hidden', 'x'), (2, 'Ada Lovelace', 'a@hidden', 'y');
    CREATE TABLE sale (id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER, at INTEGER, note TEXT);
    INSERT INTO sale VALUES (1, 1, 1050, 1700000000, 'Leave it by the door'), (2, 1, -5, 0, NULL),
        (9007199254740993123, 2, 9007199254740993123, NULL, 'ok');
    CREATE TABLE staff (salary INTEGER);
    INSERT INTO staff VALUES (777);
    CREATE VIEW contact AS SELECT id, email FROM customer;";

fn shop() -> Home {
    let home = Home::new();
    home.sqlite(SHOP);
    home
}

/// A configuration with `shop.db` as a source, and one tool on it.
fn shop_tool(name: &str, settings: &str) -> String {
    format!(
        "[sources.shop]\nurl = 'sqlite:shop.db'\n[tools.{name}]\nsource = 'shop'\ndescription = 'A tool.'\n{settings}"
    )
}
