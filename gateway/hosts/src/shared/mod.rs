//! What several hosts have in common.

pub mod command_hooks;
pub mod held_questions;
pub mod hook_settings;
pub mod loader;
pub mod module_dialog;
pub mod patch;
pub mod plugin;
pub mod tools;

use serde::Deserialize;
use serde_json::Value;

/// The first line of a file of byleave's own, in a format whose comments start with `#`.
pub const HEADER: &str =
    "# Written by byleave, which replaces this file and removes it with `byleave uninstall`.\n";

/// Reads a hook's payload.
pub fn parse<'a, T: Deserialize<'a>>(payload: &'a [u8]) -> serde_json::Result<T> {
    serde_json::from_slice(payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(payload))
}

/// The string at a JSON pointer, or nothing.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The count at a JSON pointer, or zero.
pub fn count(value: &Value, pointer: &str) -> u64 {
    value.pointer(pointer).and_then(Value::as_u64).unwrap_or_default()
}

/// The items of the array at a JSON pointer.
pub fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
