//! From a question to an audited answer: the terminal, the models, the servers and the configuration.

mod asking;
mod configuration;
mod models;
mod notices;
