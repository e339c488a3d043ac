//! How the API's small values read in a sentence.

use std::fmt;

use crate::v1::{
    Activity, Actor, ActorKind, Adapter, AuditKind, BudgetPeriod, Role, RunStatus, Verdict,
};

/// `name(binary)·model`, without the parts that are empty.
impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if !self.binary.is_empty() {
            write!(f, "({})", self.binary)?;
        }
        if !self.model.is_empty() {
            write!(f, "·{}", self.model)?;
        }
        Ok(())
    }
}

/// Fits after "answered by".
impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.granted_by.is_empty() {
            return write!(f, "a remembered approval from {}", self.granted_by);
        }
        f.write_str(match self.kind() {
            ActorKind::Person => &self.name,
            ActorKind::Autopilot => "autopilot",
            ActorKind::Headless => "the headless default",
            ActorKind::Judge => "the judge",
            ActorKind::Grant => "a remembered approval",
            ActorKind::Expiry => "expiry",
            ActorKind::Cancellation => "cancellation",
            ActorKind::Rule => "the policy",
            ActorKind::HostDialog if self.name.is_empty() => "the host's own dialog",
            ActorKind::HostDialog => return write!(f, "{} in the host's dialog", self.name),
            ActorKind::System => "byleave itself",
            ActorKind::Unspecified => "nobody",
        })
    }
}

/// As in JSON: `token-created`.
impl fmt::Display for AuditKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.as_str_name().trim_start_matches("AUDIT_KIND_");
        f.pad(&name.to_lowercase().replace('_', "-"))
    }
}

macro_rules! display_as_word {
    ($($enumeration:ty: $prefix:literal),*) => {$(
        /// The value's name in lower case, without its prefix.
        impl fmt::Display for $enumeration {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.as_str_name().trim_start_matches($prefix).to_lowercase())
            }
        }
    )*};
}

display_as_word!(Activity: "ACTIVITY_", ActorKind: "ACTOR_KIND_", BudgetPeriod: "BUDGET_PERIOD_", Role: "ROLE_", RunStatus: "RUN_STATUS_", Verdict: "VERDICT_");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_has_parentheses_only_for_an_override() {
        let label = |binary: &str, model: &str| {
            Adapter { name: "claude".into(), binary: binary.into(), model: model.into() }
                .to_string()
        };
        assert_eq!(label("cc-work", "opus"), "claude(cc-work)·opus");
        assert_eq!(label("", "opus"), "claude·opus");
        assert_eq!(label("cc-work", ""), "claude(cc-work)");
        assert_eq!(label("", ""), "claude");
    }
}
