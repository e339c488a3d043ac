//! The names of scopes, and which of them apply to a call. Pure.

use byleave_domain::{Caller, Error, Result, limits};
use byleave_proto::v1::{Scope, Stamp};

pub const DEFAULT: &str = "default";
pub const MANAGED: &str = "managed";

/// The name that `scope` is stored and shown under.
pub fn name(scope: Option<Scope>) -> Result<String> {
    let Scope { project_id, agent, stage, managed } = scope.unwrap_or_default();
    for part in [&project_id, &agent, &stage] {
        limits::check("the bytes in a name", part, limits::NAME_BYTES)?;
    }
    if project_id.contains('/') {
        return Err(Error::not_found("project", &project_id));
    }
    let narrowed = match (agent.as_str(), stage.as_str()) {
        ("", "") => None,
        (agent, "") => Some(("agent", agent)),
        ("", stage) => Some(("stage", stage)),
        _ => return Err(Error::Invalid("a scope names an agent or a stage, not both".into())),
    };
    match (managed, spell(&project_id, narrowed)) {
        (false, name) => Ok(name),
        (true, name) if name == DEFAULT => Ok(MANAGED.to_owned()),
        (true, _) => Err(Error::Invalid("the managed policy applies everywhere".into())),
    }
}

/// The scopes of a call, weakest first. The managed one is judged apart and comes last.
pub fn of_call(stamp: &Stamp, agent: &str) -> Vec<String> {
    let project = Some(stamp.bound_project_id.as_str()).filter(|id| !id.is_empty());
    let narrowings = [None, Some(("stage", stamp.stage.as_str())), Some(("agent", agent))];
    narrowings
        .into_iter()
        .filter(|narrowed| narrowed.is_none_or(|(_, name)| !name.is_empty()))
        .flat_map(|narrowed| [""].into_iter().chain(project).map(move |id| spell(id, narrowed)))
        .chain([MANAGED.to_owned()])
        .collect()
}

/// The project in a scope's name.
pub fn project_of(name: &str) -> Option<&str> {
    name.strip_prefix("project:")?.split('/').next()
}

/// Refuses the scope of a project that the caller's token does not reach.
pub fn check_reach(caller: &Caller, scope: Option<&Scope>) -> Result<()> {
    scope
        .filter(|scope| !scope.project_id.is_empty())
        .map_or(Ok(()), |scope| caller.require(&scope.project_id))
}

fn spell(project_id: &str, narrowed: Option<(&str, &str)>) -> String {
    match (project_id, narrowed) {
        ("", None) => DEFAULT.to_owned(),
        ("", Some((kind, name))) => [kind, ":", name].concat(),
        (id, None) => ["project:", id].concat(),
        (id, Some((kind, name))) => ["project:", id, "/", kind, ":", name].concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_apply_from_the_widest_to_the_narrowest() {
        assert_eq!(of_call(&Stamp::default(), ""), ["default", "managed"]);
        let stamp = Stamp { bound_project_id: "p".into(), stage: "dev".into(), ..Stamp::default() };
        assert_eq!(
            of_call(&stamp, "a").join(" "),
            "default project:p stage:dev project:p/stage:dev agent:a project:p/agent:a managed"
        );
    }
}
