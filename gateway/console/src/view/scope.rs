//! A policy's scope: its name in the API, such as "project:ID/agent:NAME", and for people.

use byleave_domain::{Error, Result, records::Names};
use byleave_proto::v1::Scope;

pub const DEFAULT: &str = "default";

/// The scope that goes by `name`. No name means the default one.
pub fn parse(name: &str) -> Result<Scope> {
    let (project_id, only) = name
        .strip_prefix("project:")
        .map_or(("", name), |rest| rest.split_once('/').unwrap_or((rest, "")));
    let scope = Scope { project_id: project_id.into(), ..Scope::default() };
    match only.split_once(':') {
        Some(("agent", agent)) if !agent.is_empty() => Ok(Scope { agent: agent.into(), ..scope }),
        Some(("stage", stage)) if !stage.is_empty() => Ok(Scope { stage: stage.into(), ..scope }),
        None if name == "managed" => Ok(Scope { managed: true, ..scope }),
        None if name.is_empty() || name == DEFAULT => Ok(scope),
        None if only.is_empty() && !project_id.is_empty() => Ok(scope),
        _ => Err(Error::not_found("scope", name)),
    }
}

/// The name of the scope of a project, or of the default one.
pub fn of_project(project_id: &str) -> String {
    if project_id.is_empty() { DEFAULT.to_owned() } else { format!("project:{project_id}") }
}

/// Such as "default policy" or "policy of shop, stage review".
pub fn label(name: &str, names: &Names) -> String {
    let Ok(scope) = parse(name) else { return name.to_owned() };
    let project = names.project(&scope.project_id);
    let parts = [("", project), ("stage ", &*scope.stage), ("agent ", &*scope.agent)];
    let parts = parts.into_iter().filter(|(_, name)| !name.is_empty());
    match Vec::from_iter(parts.map(|(kind, name)| format!("{kind}{name}"))).join(", ") {
        _ if scope.managed => "managed policy".to_owned(),
        parts if parts.is_empty() => "default policy".to_owned(),
        parts => format!("policy of {parts}"),
    }
}

/// The page that shows a scope's policy.
pub fn path(name: &str) -> String {
    format!("/console/policies?scope={}", super::encoded(name))
}
