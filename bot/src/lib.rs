//! Onlooker: the commands, the chat platforms and the wiring between them.

pub mod render;
