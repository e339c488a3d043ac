//! Names for the work, who did it and who answered.

use byleave_proto::v1::{Actor, ActorKind, Adapter, Gate, Run, Session, Stamp};

use super::accessors::{GateExt, SessionExt};

/// The start of a prompt, on one line.
pub fn title(prompt: &str) -> String {
    crate::limits::clip(prompt.trim().lines().next().unwrap_or_default(), 200).into_owned()
}

/// The first of `names` that is not empty.
pub(super) fn first_named<const N: usize>(names: [&str; N]) -> &str {
    names.into_iter().find(|name| !name.is_empty()).unwrap_or_default()
}

/// Methods on [`Run`].
#[easy_ext::ext(RunLabel)]
pub impl Run {
    /// The name that its agent gave it, or else the start of its first prompt. Empty without both.
    fn given_title(&self) -> &str {
        first_named([&self.name, &self.title])
    }

    /// Its title, or else its id.
    fn label(&self) -> &str {
        first_named([self.given_title(), &self.id])
    }

    /// Its project's name, or else that project's id. Empty without a project.
    fn project_label(&self) -> &str {
        first_named([&self.project_name, &self.bound_project_id])
    }
}

/// Methods on [`Gate`].
#[easy_ext::ext(GateLabel)]
pub impl Gate {
    /// Its run's title, or else that run's id.
    fn run_label(&self) -> &str {
        first_named([&self.run_title, self.run_id()])
    }

    /// Its project's name, or else that project's id. Empty without a project.
    fn project_label(&self) -> &str {
        let id = self.stamp.as_ref().map_or("", |stamp| &stamp.bound_project_id);
        first_named([&self.project_name, id])
    }
}

/// Methods on [`Adapter`].
#[easy_ext::ext(AdapterLabel)]
pub impl Adapter {
    /// The label, with the account beside it if there is one.
    fn with_account(&self, account: &str) -> String {
        if account.is_empty() { self.to_string() } else { format!("{self} [{account}]") }
    }
}

/// Methods on [`Session`].
#[easy_ext::ext(SessionLabel)]
pub impl Session {
    /// Who does its work, as `claude(cc-work)·opus [work]`.
    fn identity(&self) -> String {
        self.adapter.clone().unwrap_or_default().with_account(self.account())
    }
}

/// Methods on [`Stamp`].
#[easy_ext::ext(StampLabel)]
pub impl Stamp {
    /// Who did the work, as `claude(cc-work)·opus [work]`.
    fn identity(&self) -> String {
        self.adapter.clone().unwrap_or_default().with_account(&self.account)
    }
}

/// Methods on [`Actor`].
#[easy_ext::ext(ActorLabel)]
pub impl Actor {
    /// An actor that has no name, such as expiry.
    fn unnamed(kind: ActorKind) -> Self {
        Self { kind: kind.into(), name: String::new(), ..Default::default() }
    }

    /// A named person.
    fn person(name: &str) -> Self {
        Self { kind: ActorKind::Person.into(), name: name.to_owned(), ..Default::default() }
    }
}
