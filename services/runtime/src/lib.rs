//! What every byleave service shares: storage, errors, the caller, transport, serving, telemetry
//! and the seam to an agent's disk.

pub mod caller;
pub mod db;
pub mod error;
pub mod facts;
pub mod handler;
pub mod ids;
pub mod limits;
pub mod serve;
pub mod telemetry;
pub mod time;
pub mod transport;
mod vigil;

pub use caller::{Badge, Caller, Sight};
pub use db::Db;
pub use error::{Error, Result};
pub use handler::Handler;
pub use transport::Transport;
pub use vigil::Vigil;

/// What a gRPC handler returns.
pub type Reply<T> = std::result::Result<tonic::Response<T>, tonic::Status>;
