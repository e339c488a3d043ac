//! The `byleave.v1` API: generated messages, clients and servers.

mod codec;
mod display;
mod sums;

pub use codec::Codec;

/// Everything generated from `byleave/v1/*.proto`.
#[allow(missing_docs, clippy::all, clippy::restriction, reason = "generated code")]
pub mod v1 {
    tonic::include_proto!("byleave.v1");
}

/// The interface of a link in the authorizer chain.
pub mod authorizer {
    /// Everything generated from `byleave/authorizer/v1/authorizer.proto`.
    #[allow(missing_docs, clippy::all, clippy::restriction, reason = "generated code")]
    pub mod v1 {
        tonic::include_proto!("byleave.authorizer.v1");
    }
}

/// The encoded descriptors of the whole API, with comments and options.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
