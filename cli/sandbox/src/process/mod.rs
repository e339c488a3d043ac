//! The three processes of a confined command, and what they share.

mod attend;
mod channel;
pub mod front;
pub mod init;
mod messages;
mod relay;
mod seccomp;
mod sockets;
pub mod supervisor;
