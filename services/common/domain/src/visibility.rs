//! Which records a list may include.

use byleave_proto::v1::{ListDecisionsRequest, Role};

use crate::{
    Caller, Error, Result,
    ids::{Owner, ProjectId},
};

/// The limits on a list. It comes from a caller's rights, or explicitly from [`Self::everything`].
#[derive(Clone, Debug)]
pub struct Visibility {
    owner: Option<Owner>,
    projects: Option<Vec<ProjectId>>,
}

impl Visibility {
    /// No limits, for background work that no request started.
    pub fn everything() -> Self {
        Self { owner: None, projects: None }
    }

    /// The only owner whose records are included. `None` includes everyone's.
    pub fn owner(&self) -> Option<&Owner> {
        self.owner.as_ref()
    }

    /// The only projects whose records are included. `None` includes all, and unbound runs.
    pub fn projects(&self) -> Option<&[ProjectId]> {
        self.projects.as_deref()
    }
}

impl Caller {
    /// The limits on a list of runs, gates, decisions or grants. `requested` is the request's
    /// optional `owner` filter.
    pub fn visibility(&self, requested: &str) -> Result<Visibility> {
        let owner = match Owner::optional(requested) {
            requested if self.role >= Role::Approver => requested,
            Some(other) if *other != self.owner => {
                return Err(Error::Forbidden(
                    "seeing other people's work takes an approver token".into(),
                ));
            }
            _ => Some(Owner::try_from(self.owner.as_str())?),
        };
        Ok(Visibility { owner, ..self.project_visibility() })
    }

    /// The limits on a replay. A policy token replays everyone's calls, but may not pick them by
    /// what it is not shown.
    pub fn replay_visibility(&self, filter: &ListDecisionsRequest) -> Result<Visibility> {
        let ListDecisionsRequest { owner, run_id, verdict, source, .. } = filter;
        if self.role != Role::Policy {
            self.visibility(owner)
        } else if owner.is_empty() && run_id.is_empty() && [*verdict, *source] == [0, 0] {
            Ok(self.project_visibility())
        } else {
            Err(Error::Forbidden(
                "a policy token cannot pick calls by their person, run, verdict or source".into(),
            ))
        }
    }

    /// The limits on a list of projects, which have no owner.
    pub fn project_visibility(&self) -> Visibility {
        let projects = self.projects.iter().filter_map(ProjectId::optional);
        Visibility {
            owner: None,
            projects: (!self.projects.is_empty()).then(|| projects.collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_owner_never_widens_a_members_list() {
        let member =
            |owner: &str| Caller { owner: owner.into(), role: Role::Member, ..Caller::default() };
        assert_eq!(member("ada").visibility("").unwrap().owner().unwrap().as_str(), "ada");
        assert!(member("ada").visibility("bob").is_err());
        assert!(member("").visibility("").is_err());
    }
}
