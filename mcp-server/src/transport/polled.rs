//! Polls standard input and output directly, since tokio's own stdio takes each read and write
//! through a thread.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::UnixStream;

use tokio::net::unix::pipe::{Receiver, Sender};

/// None unless both can be polled.
pub(super) fn stdio() -> Option<(Receiver, Sender)> {
    let input = duplicate(io::stdin())?;
    let output = duplicate(io::stdout())?;
    let log_inode = duplicate(io::stderr())?.metadata().ok()?.ino();
    if !can_poll(&input, log_inode) || !can_poll(&output, log_inode) {
        return None;
    }
    let receiver = Receiver::from_owned_fd_unchecked(non_blocking(input)?).ok()?;
    let sender = Sender::from_owned_fd_unchecked(non_blocking(output)?).ok()?;
    Some((receiver, sender))
}

fn duplicate(stream: impl AsFd) -> Option<File> {
    stream.as_fd().try_clone_to_owned().ok().map(File::from)
}

/// Pipes and sockets can be polled. One that the log shares must go on blocking, as the log's writes expect.
fn can_poll(file: &File, log_inode: u64) -> bool {
    let Ok(metadata) = file.metadata() else {
        return false;
    };
    let file_type = metadata.file_type();
    (file_type.is_fifo() || file_type.is_socket()) && metadata.ino() != log_inode
}

/// The standard library has `set_nonblocking` only on sockets, but it works on a pipe's descriptor too.
fn non_blocking(file: File) -> Option<OwnedFd> {
    let stream = UnixStream::from(OwnedFd::from(file));
    stream.set_nonblocking(true).ok()?;
    Some(stream.into())
}
