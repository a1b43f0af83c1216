//! Serves HTTP on a port, so that idle or slow clients cannot use up the process's descriptors.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::sync::CancellationToken;

/// How long a client may take to start and finish a request's head.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// Accepting fails when descriptors run out, and would fail again at once.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Serves until `stop`, and then until the open requests are answered.
///
/// Past `max_clients`, a new client takes the place of the oldest. So a health check always gets through.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    max_clients: usize,
    stop: CancellationToken,
) {
    let mut tasks = JoinSet::new();
    let mut oldest_first = VecDeque::<AbortHandle>::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let Ok((stream, _)) = accepted else {
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        while tasks.try_join_next().is_some() {}
        oldest_first.retain(|client| !client.is_finished());
        if oldest_first.len() >= max_clients
            && let Some(oldest) = oldest_first.pop_front()
        {
            oldest.abort();
        }
        oldest_first.push_back(tasks.spawn(serve_client(stream, routes.clone(), stop.clone())));
    }
    drop(listener);
    while tasks.join_next().await.is_some() {}
}

async fn serve_client(stream: TcpStream, routes: Router, stop: CancellationToken) {
    // If this fails, the connection is only slower.
    let _ = stream.set_nodelay(true);
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT);
    let mut connection =
        pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)));
    // A client's own faults are not worth a line in the log.
    if stop
        .run_until_cancelled(connection.as_mut())
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
