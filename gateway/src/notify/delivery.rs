//! The time limit on a delivery, and how one can fail.

use std::{
    fmt::{self, Display},
    time::Duration,
};

pub const TIMEOUT: Duration = Duration::from_secs(10);

/// Why a notification did not arrive.
pub enum Undelivered {
    /// The receiver wants no more.
    Gone,
    /// It wants nothing for this many seconds.
    Busy(u32),
    Failed(String),
}

impl Undelivered {
    pub fn failed(why: impl Display) -> Self {
        Self::Failed(why.to_string())
    }

    pub fn retry_after(&self) -> Option<u32> {
        match self {
            Self::Busy(seconds) => Some(*seconds),
            Self::Gone | Self::Failed(_) => None,
        }
    }
}

impl Display for Undelivered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gone => f.write_str("the receiver answered 410 Gone"),
            Self::Busy(seconds) => write!(f, "the receiver asks to wait {seconds} seconds"),
            Self::Failed(why) => f.write_str(why),
        }
    }
}
