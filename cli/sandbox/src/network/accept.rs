//! Accepting connections, within the bound on one command's.

use std::{io, time::Duration};

use tokio::{sync::OwnedSemaphorePermit, task::spawn_local, time::sleep};

use super::connect::Connections;

/// Accepting fails while the process is out of descriptors.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Serves each connection in a task of its own, which outlives the listener.
pub(super) async fn each<S, A, F>(
    accept: impl AsyncFn() -> io::Result<(S, A)>,
    connections: &Connections,
    serve: impl Fn(S, Option<OwnedSemaphorePermit>) -> F,
) where
    F: Future + 'static,
{
    loop {
        match accept().await {
            Ok((stream, _)) => drop(spawn_local(serve(stream, connections.admit().await))),
            Err(_) => sleep(RETRY_PAUSE).await,
        }
    }
}
