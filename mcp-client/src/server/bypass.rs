//! Keeps large results away from rmcp, which would hold up a server's other calls with them: it reads all messages
//! on one task, and tries each result against some twenty types. rmcp gets an empty result, and the caller the
//! real one.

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
pub struct Awaited<'a> {
    bypass: &'a Bypass,
    id: RequestId,
}

/// A successful JSON-RPC response.
#[derive(Deserialize)]
pub struct RpcResponse<T> {
    pub id: RequestId,
    pub result: T,
}

impl Bypass {
    pub fn expect(&self, id: RequestId) -> Awaited<'_> {
        self.0.lock().insert(id.clone(), None);
        Awaited { bypass: self, id }
    }

    /// What rmcp is to read in this message's place. That is the message itself, unless it is a large, awaited
    /// result.
    pub async fn divert<M: AsRef<[u8]> + From<String> + Send + 'static>(&self, message: M) -> M {
        let bytes = message.as_ref().len();
        if Load::of(bytes) == Load::Light {
            return message;
        }
        let bypass = self.clone();
        let divert = move || bypass.set_aside(message.as_ref()).map_or(message, M::from);
        offload(Load::of_scanning(bytes), divert).await
    }

    /// Keeps the result if it is awaited, and returns an empty one to stand in for it.
    fn set_aside(&self, message: &[u8]) -> Option<String> {
        let RpcResponse { id, result } = serde_json::from_slice(message).ok()?;
        *self.0.lock().get_mut(&id)? = Some(result);
        Some(format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": id, "result": {}})
        ))
    }
}

impl Awaited<'_> {
    pub fn take(self) -> Option<Box<RawValue>> {
        self.bypass.0.lock().get_mut(&self.id)?.take()
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.bypass.0.lock().remove(&self.id);
    }
}
