//! Standard input and output.

use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::server::DataServer;

type Streams = (
    Box<dyn AsyncRead + Send + Unpin>,
    Box<dyn AsyncWrite + Send + Unpin>,
);

/// Serves until standard input closes.
pub async fn serve_stdio(server: DataServer) -> Result<()> {
    let streams =
        polled().unwrap_or_else(|| (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout())));
    match server.serve(streams).await {
        Ok(running) => Ok(running.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Pipes and sockets are polled directly, since tokio's own stdio takes each read and write through a thread.
#[cfg(unix)]
fn polled() -> Option<Streams> {
    use std::fs::File;
    use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    use std::os::unix::net::UnixStream;

    use tokio::net::unix::pipe::{Receiver, Sender};

    let own = |fd: BorrowedFd<'_>| fd.try_clone_to_owned().ok().map(File::from);
    let log = own(std::io::stderr().as_fd())?.metadata().ok()?.ino();
    // One that the log shares must go on blocking.
    let pollable = |file: &File| {
        file.metadata().is_ok_and(|about| {
            (about.file_type().is_fifo() || about.file_type().is_socket()) && about.ino() != log
        })
    };
    let unblock = |file: File| {
        let stream = UnixStream::from(OwnedFd::from(file));
        stream
            .set_nonblocking(true)
            .ok()
            .map(|()| OwnedFd::from(stream))
    };
    let input = own(std::io::stdin().as_fd()).filter(pollable)?;
    let output = own(std::io::stdout().as_fd()).filter(pollable)?;
    let input = Receiver::from_owned_fd_unchecked(unblock(input)?).ok()?;
    Some((
        Box::new(input),
        Box::new(Sender::from_owned_fd_unchecked(unblock(output)?).ok()?),
    ))
}

#[cfg(not(unix))]
fn polled() -> Option<Streams> {
    None
}
