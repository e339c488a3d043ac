//! The ways in which a call can use a path.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Access {
    /// Lists or tests it, without reading what a file holds.
    Inspect,
    #[default]
    Read,
    /// Hands it to git, which shows nothing now and may show all of it later.
    Stage,
    Write,
    /// Reads and writes.
    Edit,
    Unknown,
}

impl Access {
    pub fn may_read(self) -> bool {
        self != Self::Write
    }

    pub fn may_write(self) -> bool {
        !matches!(self, Self::Inspect | Self::Read | Self::Stage)
    }
}
