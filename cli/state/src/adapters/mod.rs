//! Which install does the work of a stage: from settings and flags to a program that can start.

mod accounts;
mod launcher;
mod tables;

pub use accounts::{Account, Accounts};
pub use launcher::{Launcher, Profile};
pub use tables::{Choice, STAGES, Table, Tables};
