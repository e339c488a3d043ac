//! Waiting with a deadline.

use std::time::Duration;

/// Long enough for a loaded two-core machine. It bounds a failure and measures nothing.
const PATIENCE: Duration = Duration::from_secs(120);

/// The output of `future`, or `None` if it takes longer than any step of a test should.
pub(crate) async fn patiently<T>(future: impl Future<Output = T>) -> Option<T> {
    tokio::time::timeout(PATIENCE, future).await.ok()
}

/// The output of `future`. Panics, naming `what`, if it never comes.
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    patiently(future).await.unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

/// Calls `probe` until it finds something.
pub(crate) async fn poll<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// What `probe` finds in the end. Panics, naming `what`, if it never does.
pub async fn eventually<T>(what: &str, probe: impl AsyncFnMut() -> Option<T>) -> T {
    within(what, poll(probe)).await
}
