//! A policy's text without what only a verdict on a command needs.

use jsonc_parser::common::Ranged;

use super::json::{self, Field};
use crate::wildcard;

/// `text` without the `bash` rules that name a command, which a sandbox has no use for.
///
/// Catch-alls and `confine` stay, as they bear on secret variables and on the network. So does a
/// `sandbox` option, which bears on the facts that a call needs.
pub fn without_named_commands(text: &str) -> String {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let abridge = |top: Field| {
        let bash = member(member(top, "permission")?, "bash")?;
        let written = |rule: &Field| {
            let written = text.get(rule.key_offset..rule.value.range().end)?;
            let bears = written.contains("confine") || written.contains("\"sandbox\"");
            (wildcard::matches(rule.key, "*") || bears).then_some(written)
        };
        let kept = Vec::from_iter(bash.members().ok()?.iter().filter_map(written)).join(",");
        let range = bash.value.range();
        Some([text.get(..range.start)?, "{", &kept, "}", text.get(range.end..)?].concat())
    };
    let abridged = json::read(text.as_bytes(), |top| Ok(abridge(top)));
    abridged.ok().flatten().unwrap_or_else(|| text.to_owned())
}

fn member<'a>(object: Field<'a>, key: &str) -> Option<Field<'a>> {
    object.members().ok()?.into_iter().find(|member| member.key == key)
}
