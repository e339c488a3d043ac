//! How much a snapshot holds.

use crate::error::Error;

/// Of a larger file, a snapshot notes only whether it changed.
pub const MAX_FILE_BYTES: u64 = 100 << 20;

/// Files and directories.
pub const MAX_ENTRIES: usize = 1_000_000;
pub const TOO_MANY_ENTRIES: Error = Error::TooLarge("1,000,000 files and directories");

/// The sum of the files that are saved.
pub const MAX_TREE_BYTES: u64 = 4 << 30;
pub const TOO_MANY_BYTES: Error = Error::TooLarge("4 GiB");
