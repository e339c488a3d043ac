//! The sizes past which input is refused rather than analysed.

/// The longest shell command, in bytes.
pub const MAX_COMMAND_BYTES: usize = 1024 * 1024;
/// The deepest nesting of shell constructs and wrappers.
pub const MAX_NESTING: usize = 100;
/// The most rules in one policy file.
pub const MAX_RULES: usize = 10_000;
/// No file system opens a longer path, so a longer word is not one.
pub(crate) const MAX_PATH_BYTES: usize = 4096;

/// A call that is too large to analyse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("over the limit on {name}, which is {limit}")]
pub struct LimitError {
    /// What was measured.
    pub name: &'static str,
    /// The largest value that is accepted.
    pub limit: usize,
}

impl LimitError {
    pub(crate) const COMMAND: Self = Self { name: "shell command bytes", limit: MAX_COMMAND_BYTES };
    pub(crate) const NESTING: Self = Self { name: "shell nesting", limit: MAX_NESTING };
    /// The parser's own, which nested `$(…)` reaches first. How soon depends on the build.
    pub(crate) const PARSER_STACK: Self =
        Self { name: "the KiB of stack that shell nesting may take", limit: 1536 };
}
