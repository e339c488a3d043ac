//! What the model is shown. Pure, but for its random marker.

use serde_json::json;

use byleave_domain::ids;
use byleave_proto::authorizer::v1::AuthorizeRequest;

use crate::Settings;

const TASK: &str = include_str!("prompt.md");

pub struct Prompt {
    pub system: String,
    pub user: String,
}

/// The prompt for `ask`, or none if it is over the budget.
pub fn build(ask: &AuthorizeRequest, settings: &Settings) -> Option<Prompt> {
    let parts = ask.parts.iter().map(|part| json!({"surface": part.surface, "value": part.value}));
    let facts = json!({
        "tool": ask.tool,
        "directory": ask.cwd,
        "project_directory": ask.run_dir,
        "needs_approval": parts.collect::<Vec<_>>(),
    })
    .to_string();
    let evidence = ask.evidence.iter().map(|entry| (entry.label.as_str(), entry.text.as_str()));
    let sections: Vec<_> = std::iter::once(("facts", facts.as_str())).chain(evidence).collect();
    if sections.iter().map(|(_, text)| text.len()).sum::<usize>() > settings.budget_bytes {
        return None;
    }
    // The agent cannot guess it, so its text cannot close a section.
    let marker = ids::random("marker");
    let section =
        |(label, text): &(&str, &str)| format!("BEGIN {marker} {label}\n{text}\nEND {marker}\n");
    let mut system = format!("{TASK}\nOnly lines with `{marker}` are marker lines.\n");
    if !ask.may_allow {
        system += "Only a person may allow this call, so either deny or defer.\n";
    }
    if !settings.instructions.is_empty() {
        system += &format!("\nThe operator adds:\n{}\n", settings.instructions);
    }
    Some(Prompt { system, user: sections.iter().map(section).collect() })
}
