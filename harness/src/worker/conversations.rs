//! What an adapter may ask about earlier exchanges, in order to place a new message.

use std::collections::HashSet;

use anyhow::Result;

use super::Harness;

impl Harness {
    pub async fn knows_conversation(&self, conversation: &str) -> Result<bool> {
        self.store
            .exchanges()
            .knows_conversation(conversation)
            .await
    }

    /// The id of the exchange that began with this message or command.
    pub async fn exchange_from_origin(&self, origin: &str) -> Result<Option<String>> {
        self.store.exchanges().id_of_origin(origin).await
    }

    /// The messages and commands that were this conversation's questions.
    pub async fn origins_in(&self, conversation: &str) -> Result<HashSet<String>> {
        self.store.exchanges().origins_in(conversation).await
    }

    /// The conversation of an exchange, if anyone who reads its answer may go on with it.
    pub async fn public_conversation_of(&self, exchange_id: &str) -> Result<Option<String>> {
        let exchange = self.store.exchanges().get(exchange_id).await?;
        Ok(exchange
            .filter(|exchange| !exchange.private && !exchange.erased)
            .map(|exchange| exchange.conversation))
    }
}
