//! The real binary, driven through its real clients against the doubles.

mod audit;
mod boundary;
mod chat;
mod knowledge;
mod meaning;
mod promises;
mod spine;
pub mod support;

mod data;
mod demo;
mod doctor;
mod evidence;
mod figures;
mod history;
mod init;
mod manual;
mod schedules;
