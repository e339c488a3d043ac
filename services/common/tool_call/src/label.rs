//! The labels of the evidence that an ask shows for a call.

/// A shell command, as text.
pub const FULL_COMMAND: &str = "full command";
/// A file tool's name and [shown fields](crate::Tool::shown_fields), as a JSON object.
pub const FILE_OPERATION: &str = "file operation";
/// Any other input, as a JSON object.
pub const INPUT: &str = "input";
