//! The `*** Begin Patch` format, in which one call changes several files.

use byleave_proto::v1::Call;
use byleave_tool_call::Tool;
use serde_json::{Value, json};

const HEADERS: [(&str, &str); 3] =
    [("*** Add File:", "add"), ("*** Update File:", "update"), ("*** Delete File:", "delete")];

/// The whole patch, and each file that it names. Hosts trim a header's line, so a line of context
/// that looks like one is evaluated too.
pub fn call(patch: &str) -> Call {
    let mut files: Vec<Value> = Vec::new();
    for line in
        patch.lines().map(|line| line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'))
    {
        let named = |header: &str| line.strip_prefix(header).map(str::trim);
        if let Some((path, action)) =
            HEADERS.iter().find_map(|(header, action)| Some((named(header)?, action)))
        {
            files.push(json!({"path": path, "action": action}));
        } else if let Some(to) = named("*** Move to:") {
            let from = files.last().and_then(|file| file.get("path")).cloned();
            files.pop_if(|file| {
                file.get("to").is_none() && file.get("action") == Some(&json!("update"))
            });
            files.push(json!({"path": from, "action": "update", "to": to}));
        }
    }
    let input_json = json!({"patch": patch, "files": files}).to_string();
    Call { tool: Tool::Patch.into(), input_json, ..Call::default() }
}
