//! Serving RPCs on a port, and calling another service in this process or across the network.

pub mod handler;
pub mod methods;
pub mod pages;
pub mod serve;
mod traced;
pub mod transport;

pub use handler::Handler;
pub use traced::traced;
pub use transport::Transport;

/// What a gRPC handler returns.
pub type Reply<T> = Result<tonic::Response<T>, tonic::Status>;
