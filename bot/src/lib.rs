//! Onlooker: the commands, the chat platforms and the wiring between them.

pub mod adapter;
pub mod admin;
pub mod app;
pub mod audit;
pub mod cli;
pub mod config;
pub mod demo;
pub mod desk;
pub mod discord;
pub mod log;
pub mod render;
pub mod reply;
pub mod schedules;
pub mod setup;
pub mod slack;
pub mod terminal;
