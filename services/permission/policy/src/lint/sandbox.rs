//! Rules that undo the sandbox for every command.

use super::Written;
use crate::file::Entry;
use crate::file::json::Fault;
use crate::wildcard;

pub(super) fn too_wide(rule: &Written, entry: &Entry) -> Option<Fault> {
    let message = match wildcard::is_catch_all(rule.pattern) {
        true if entry.outside => "`\"sandbox\": false` on `*` lets any command out of the sandbox",
        true if !entry.reads_secrets.is_empty() => "`readSecrets` on `*` opens them to any command",
        _ => return None,
    };
    Some(Fault::new(rule.offset, message, "name the commands that need it"))
}
