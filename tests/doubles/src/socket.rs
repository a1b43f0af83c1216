//! The platform's end of a WebSocket, which a test can cut or silence.

use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket};
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

const PING_EVERY: Duration = Duration::from_secs(5);

/// A handle on one open WebSocket.
#[derive(Clone)]
pub struct Socket(UnboundedSender<Order>);

enum Order {
    Send(Message),
    Cut,
    Mute,
}

impl Socket {
    /// Runs until the connection ends. `hear` gets null first, and then each frame from the bot.
    pub async fn serve(mut wire: WebSocket, pings: bool, mut hear: impl FnMut(&Socket, Value)) {
        let (orders, mut pending) = unbounded_channel();
        let socket = Self(orders);
        let mut ping = tokio::time::interval(PING_EVERY);
        hear(&socket, Value::Null);
        loop {
            let message = tokio::select! {
                biased;
                Some(order) = pending.recv() => match order {
                    Order::Send(message) => message,
                    Order::Cut => return,
                    Order::Mute => break,
                },
                frame = wire.recv() => match frame {
                    Some(Ok(Message::Text(frame))) => {
                        hear(&socket, serde_json::from_str(&frame).unwrap_or(Value::Bool(false)));
                        continue;
                    }
                    Some(Ok(_)) => continue,
                    _ => return,
                },
                _ = ping.tick(), if pings => Message::Ping("ping".into()),
            };
            if wire.send(message).await.is_err() {
                return;
            }
        }
        drop(pending);
        std::future::pending().await
    }

    pub fn send(&self, frame: &Value) {
        let _ = self.0.send(Order::Send(Message::text(frame.to_string())));
    }

    pub fn close(&self, code: u16) {
        let _ = self.0.send(Order::Send(Message::Close(Some(CloseFrame {
            code,
            reason: "".into(),
        }))));
    }

    pub fn cut(&self) {
        let _ = self.0.send(Order::Cut);
    }

    pub fn mute(&self) {
        let _ = self.0.send(Order::Mute);
    }

    pub fn is_open(&self) -> bool {
        !self.0.is_closed()
    }
}
