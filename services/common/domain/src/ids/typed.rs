//! One type for each kind of id. None can be empty, so a missing id is `None`.

use std::{fmt, ops::Deref};

use crate::Error;

macro_rules! id_types {
    ($($(#[$doc:meta])* $name:ident, if empty $error:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl $name {
            /// Reads a field in which the empty string means "not set".
            pub fn optional(text: impl Into<String>) -> Option<Self> {
                Some(Self(text.into())).filter(|id| !id.0.is_empty())
            }

            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                Self::optional(text).ok_or_else(|| $error)
            }
        }

        impl TryFrom<&str> for $name {
            type Error = Error;

            fn try_from(text: &str) -> Result<Self, Error> {
                text.to_owned().try_into()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

// An empty id names no record, so it fails in the same way as an unknown one.
id_types! {
    /// The id of a run.
    RunId, if empty Error::not_found("run", "");
    /// The id of a session.
    SessionId, if empty Error::not_found("session", "");
    /// The id of a gate.
    GateId, if empty Error::not_found("gate", "");
    /// The id of a project, never its name.
    ProjectId, if empty Error::not_found("project", "");
    /// The id of a decision.
    DecisionId, if empty Error::not_found("decision", "");
    /// The id of a grant.
    GrantId, if empty Error::not_found("grant", "");
    /// The id of a machine.
    MachineId, if empty Error::missing("machine");
    /// The name of the person who owns a token, a run or a machine.
    Owner, if empty Error::missing("owner");
}
