//! What a verified ID token says of a person.

use serde::Deserialize;
use serde_json::{Map, Value};

use byleave_domain::{Error, Result};
use byleave_proto::v1::Role;

use super::settings::{EVERYONE, Oidc};

#[derive(Deserialize)]
pub struct Claims {
    #[serde(rename = "sub")]
    pub subject: String,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Claims {
    /// Refuses someone who lacks one of `required_claims`.
    pub fn require(&self, settings: &Oidc) -> Result<()> {
        match settings.required_claims.iter().find(|(claim, value)| !self.has(claim, value)) {
            None => Ok(()),
            Some((claim, value)) => Err(Error::Forbidden(format!(
                "only an account whose `{claim}` is {value} can sign in here"
            ))),
        }
    }

    /// The name for someone who signs in for the first time.
    pub fn name(&self, settings: &Oidc) -> Result<String> {
        let claim = settings.name_claim();
        let name = self.values(claim).pop().filter(|name| !name.trim().is_empty());
        let name = name.ok_or_else(|| {
            Error::Forbidden(format!(
                "the identity provider gave no `{claim}`; an admin can change `scopes` or `name_claim`"
            ))
        })?;
        // Entra sends no `email_verified`.
        let is_verified = if self.others.contains_key("email_verified") {
            self.has("email_verified", "true")
        } else {
            self.has("xms_edov", "true") || self.has("xms_edov", "1")
        };
        if claim == "email" && !is_verified {
            return Err(Error::Forbidden(
                "the identity provider gave no verified `email`; verify it there. With Entra, an \
                 admin must add the optional claim `xms_edov`, or set `name_claim`"
                    .into(),
            ));
        }
        Ok(name.trim().to_owned())
    }

    /// The role that `people` gives `owner`, or else the strongest of their groups.
    pub fn role(&self, settings: &Oidc, owner: &str) -> Result<Role> {
        if let Some(role) = settings.people.get(owner) {
            return Ok(role.into());
        }
        let claim = settings.groups_claim();
        if self.is_left_out(claim) && settings.roles.keys().any(|group| group != EVERYONE) {
            return Err(Error::Forbidden(format!(
                "{owner} is in too many groups for the identity provider to list them; an admin can \
                 have it send only the groups assigned to this application, or add {owner} to `people`"
            )));
        }
        let groups = self.values(claim);
        let groups = groups.iter().map(String::as_str).chain([EVERYONE]);
        groups.filter_map(|group| settings.roles.get(group)).map(Role::from).max().ok_or_else(
            || {
                Error::Forbidden(format!(
                    "{owner} is in no group that has a role here; ask an admin"
                ))
            },
        )
    }

    /// Past 200 groups, Entra sends a pointer or a flag in their place.
    fn is_left_out(&self, claim: &str) -> bool {
        let pointer = self.others.get("_claim_names").and_then(|names| names.get(claim));
        pointer.is_some() || (claim == "groups" && self.has("hasgroups", "true"))
    }

    fn has(&self, claim: &str, value: &str) -> bool {
        self.values(claim).iter().any(|found| found == value)
    }

    /// A claim's value, or each in its list, as text.
    fn values(&self, claim: &str) -> Vec<String> {
        let text = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
            _ => None,
        };
        match self.others.get(claim) {
            Some(Value::Array(values)) => values.iter().filter_map(text).collect(),
            None if claim == "sub" => vec![self.subject.clone()],
            value => value.and_then(text).into_iter().collect(),
        }
    }
}
