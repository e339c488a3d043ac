//! The scopes that a policy can be set for, and which of them apply to a call.

use std::{fmt, ops::Deref};

use byleave_domain::{Caller, Error, ProjectId, Result, limits};
use byleave_proto::v1;

/// The calls that one policy applies to. It is stored and shown under its `Display` name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Scope {
    /// A policy that is merged with the others that apply.
    Layer {
        /// `None` for every project.
        project: Option<ProjectId>,
        /// `None` for every stage and agent.
        only: Option<Selector>,
    },
    /// The policy that is evaluated separately, and can only tighten.
    Managed,
}

/// Limits a scope to one stage or one agent.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Selector {
    /// Sessions in this stage.
    Stage(String),
    /// Calls by this agent.
    Agent(String),
}

impl Scope {
    /// Every call.
    pub const DEFAULT: Self = Self::Layer { project: None, only: None };

    /// The scopes of a call, weakest first.
    pub fn of_call(project: Option<&ProjectId>, stage: &str, agent: Option<&str>) -> Vec<Self> {
        let stage = (!stage.is_empty()).then(|| Selector::Stage(stage.to_owned()));
        let agent = agent.map(|name| Selector::Agent(name.to_owned()));
        let mut scopes = Vec::new();
        for only in [None].into_iter().chain(stage.into_iter().chain(agent).map(Some)) {
            scopes.push(Self::Layer { project: None, only: only.clone() });
            scopes.extend(project.map(|id| Self::Layer { project: Some(id.clone()), only }));
        }
        scopes.push(Self::Managed);
        scopes
    }

    /// The scope that is stored under `name`.
    pub fn named(name: &str) -> Option<Self> {
        let selector = |text: &str| match text.split_once(':')? {
            ("stage", stage) => Some(Selector::Stage(stage.to_owned())),
            ("agent", agent) => Some(Selector::Agent(agent.to_owned())),
            _ => None,
        };
        let (project, only) = match (name, name.strip_prefix("project:")) {
            ("managed", _) => return Some(Self::Managed),
            ("default", _) => (None, None),
            (_, None) => (None, Some(selector(name)?)),
            (_, Some(rest)) => match rest.split_once('/') {
                Some((id, rest)) => (ProjectId::optional(id), Some(selector(rest)?)),
                None => (ProjectId::optional(rest), None),
            },
        };
        Some(Self::Layer { project, only })
    }

    /// The project that it is limited to.
    pub fn project(&self) -> Option<&ProjectId> {
        match self {
            Self::Layer { project, .. } => project.as_ref(),
            Self::Managed => None,
        }
    }

    /// Refuses the scope of a project that the caller's token does not reach.
    pub fn readable_by(self, caller: &Caller) -> Result<ReadableScope> {
        self.project().map_or(Ok(()), |id| caller.require(id))?;
        Ok(ReadableScope(self))
    }
}

/// A request that names no scope means the default one.
impl TryFrom<Option<v1::Scope>> for Scope {
    type Error = Error;

    fn try_from(scope: Option<v1::Scope>) -> Result<Self> {
        let v1::Scope { project_id, agent, stage, managed } = scope.unwrap_or_default();
        for part in [&project_id, &agent, &stage] {
            limits::check("the bytes in a name", part, limits::NAME_BYTES)?;
        }
        if project_id.contains('/') {
            return Err(Error::not_found("project", &project_id));
        }
        let only = match (agent.is_empty(), stage.is_empty()) {
            (true, true) => None,
            (false, true) => Some(Selector::Agent(agent)),
            (true, false) => Some(Selector::Stage(stage)),
            _ => return Err(Error::Invalid("a scope names an agent or a stage, not both".into())),
        };
        match (Self::Layer { project: ProjectId::optional(project_id), only }) {
            layer if !managed => Ok(layer),
            Self::DEFAULT => Ok(Self::Managed),
            _ => Err(Error::Invalid("the managed policy applies everywhere".into())),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Managed => formatter.write_str("managed"),
            Self::Layer { project: None, only: None } => formatter.write_str("default"),
            Self::Layer { project: None, only: Some(only) } => write!(formatter, "{only}"),
            Self::Layer { project: Some(id), only: None } => write!(formatter, "project:{id}"),
            Self::Layer { project: Some(id), only: Some(only) } => {
                write!(formatter, "project:{id}/{only}")
            }
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stage(name) => write!(formatter, "stage:{name}"),
            Self::Agent(name) => write!(formatter, "agent:{name}"),
        }
    }
}

/// A scope whose policy the caller may read. Only [`Scope::readable_by`] constructs one.
pub struct ReadableScope(Scope);

impl Deref for ReadableScope {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_apply_from_the_widest_to_the_narrowest() {
        assert_eq!(Scope::of_call(None, "", None), [Scope::DEFAULT, Scope::Managed]);
        let scopes = Scope::of_call(ProjectId::optional("p").as_ref(), "dev", Some("a"));
        assert_eq!(
            Vec::from_iter(scopes.iter().map(Scope::to_string)).join(" "),
            "default project:p stage:dev project:p/stage:dev agent:a project:p/agent:a managed"
        );
    }

    #[test]
    fn a_scope_survives_a_round_trip_through_its_name() {
        for scope in Scope::of_call(ProjectId::optional("p:1").as_ref(), "a/b", Some("project:x/y"))
        {
            assert_eq!(Scope::named(&scope.to_string()), Some(scope));
        }
    }
}
