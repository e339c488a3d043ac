//! Names for who did the work and who answered.

use byleave_proto::v1::{Actor, ActorKind, Adapter, Session, Stamp};

use super::accessors::SessionExt;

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
        Self { kind: kind.into(), name: String::new() }
    }

    /// A named person.
    fn person(name: &str) -> Self {
        Self { kind: ActorKind::Person.into(), name: name.to_owned() }
    }
}
