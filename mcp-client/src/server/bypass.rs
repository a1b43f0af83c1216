//! Takes large results round rmcp, which reads all of a server's messages on one task, and tries each
//! result against some twenty types in turn. rmcp gets an empty result, and the caller the real one.

use std::collections::HashMap;
use std::sync::Arc;

use offload::{Load, offload};
use parking_lot::Mutex;
use rmcp::model::RequestId;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

/// One session's awaited requests, each with its result once that has been set aside.
#[derive(Clone, Default)]
pub struct Bypass(Arc<Mutex<HashMap<RequestId, Option<Box<RawValue>>>>>);

/// A request whose result is set aside if it is large, until this is dropped.
pub struct Awaited<'a>(&'a Bypass, RequestId);

#[derive(Deserialize)]
pub struct Response<T> {
    pub id: RequestId,
    pub result: T,
}

impl Bypass {
    pub fn expect(&self, id: RequestId) -> Awaited<'_> {
        self.0.lock().insert(id.clone(), None);
        Awaited(self, id)
    }

    /// What rmcp is to read in this message's place. Any but a large, awaited result stands for itself.
    pub async fn divert<M: AsRef<[u8]> + From<String> + Send + 'static>(&self, message: M) -> M {
        let bytes = message.as_ref().len();
        if Load::of(bytes) == Load::Light {
            return message;
        }
        let bypass = self.clone();
        let divert = move || bypass.set_aside(message.as_ref()).map_or(message, M::from);
        offload(Load::of_scanning(bytes), divert).await
    }

    fn set_aside(&self, message: &[u8]) -> Option<String> {
        let Response { id, result } = serde_json::from_slice(message).ok()?;
        *self.0.lock().get_mut(&id)? = Some(result);
        Some(format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": id, "result": {}})
        ))
    }
}

impl Awaited<'_> {
    pub fn take(self) -> Option<Box<RawValue>> {
        self.0.0.lock().get_mut(&self.1)?.take()
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
