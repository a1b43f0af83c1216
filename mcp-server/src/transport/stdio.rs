//! Standard input and output.

use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::server::DataServer;

type StdioStreams = (
    Box<dyn AsyncRead + Send + Unpin>,
    Box<dyn AsyncWrite + Send + Unpin>,
);

/// Serves until standard input closes.
pub async fn serve_stdio(server: DataServer) -> Result<()> {
    match server.serve(streams()).await {
        Ok(running) => {
            running.waiting().await?;
            Ok(())
        }
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

fn streams() -> StdioStreams {
    #[cfg(unix)]
    if let Some((input, output)) = super::polled::stdio() {
        return (Box::new(input), Box::new(output));
    }
    (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()))
}
