//! What every byleave process needs of the system: an async runtime, and the signals that stop it.

pub mod signals;

use anyhow::Result;
use tokio::runtime::Builder;

/// Runs `work` to its end on this thread.
pub fn on_this_thread<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    block_on(Builder::new_current_thread(), work)
}

/// Runs `work` to its end, with a worker thread for each core.
pub fn on_all_cores<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    block_on(Builder::new_multi_thread(), work)
}

fn block_on<T>(mut builder: Builder, work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(work);
    // A read that still blocks, such as one of standard input, must not delay the exit.
    runtime.shutdown_background();
    result
}
