//! `[oidc]` in `config.toml`.

use std::collections::BTreeMap;

use reqwest::Url;
use serde::Deserialize;

use byleave_domain::{Error, Result};
use byleave_proto::v1::Role;

/// The group that everyone is in.
pub const EVERYONE: &str = "*";

/// Where anyone can get an account.
const PUBLIC_HOSTS: [&str; 18] = [
    "access.line.me",
    "account.apple.com",
    "accounts.google.com",
    "api.login.yahoo.com",
    "appleid.apple.com",
    "codeberg.org",
    "discord.com",
    "facebook.com",
    "gitea.com",
    "github.com",
    "gitlab.com",
    "huggingface.co",
    "id.twitch.tv",
    "linkedin.com",
    "login.current.com",
    "login.salesforce.com",
    "orcid.org",
    "slack.com",
];

const ENTRA_HOSTS: [&str; 5] = [
    "login.microsoftonline.com",
    "login.microsoftonline.us",
    "login.partner.microsoftonline.cn",
    "login.windows.net",
    "sts.windows.net",
];

/// Entra's tenant for all personal Microsoft accounts.
const PERSONAL_TENANT: &str = "9188040d-6c67-4c5b-b112-36a304b66dad";
const PUBLIC_TENANTS: [&str; 4] = ["common", "organizations", "consumers", PERSONAL_TENANT];

/// Claims that a stranger's token has with the same value.
const COMMON_CLAIMS: [&str; 9] =
    ["acr", "amr", "aud", "azp", "email_verified", "iss", "locale", "ver", "xms_edov"];

/// `[oidc]` in `config.toml`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    /// The provider's issuer URL.
    pub issuer: String,
    /// The client's id there.
    pub(super) client_id: String,
    /// Its secret, if it has one. BYLEAVE_OIDC_SECRET wins over it.
    pub client_secret: Option<String>,
    /// The scopes to ask for; by default "openid email", and "groups" if the provider lists it.
    pub(super) scopes: Option<String>,
    /// The claim that names a person; "email" by default.
    name_claim: Option<String>,
    /// The claim that lists their groups; "groups" by default.
    groups_claim: Option<String>,
    /// How long a sign-in lasts; a week by default.
    hours: Option<u16>,
    /// The role of a group's members: member, approver or admin. The group "*" is everyone.
    #[serde(default)]
    pub(super) roles: BTreeMap<String, PersonRole>,
    /// The role of a person, by name. It wins over their groups.
    #[serde(default)]
    pub(super) people: BTreeMap<String, PersonRole>,
    /// Claims that everyone must have, with their values, such as hd = "example.com".
    #[serde(default)]
    pub(super) required_claims: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum PersonRole {
    Member,
    Approver,
    Admin,
}

impl From<&PersonRole> for Role {
    fn from(role: &PersonRole) -> Self {
        match role {
            PersonRole::Member => Self::Member,
            PersonRole::Approver => Self::Approver,
            PersonRole::Admin => Self::Admin,
        }
    }
}

impl Oidc {
    /// Refuses settings that would admit nobody, or any account of a public provider.
    pub fn check(&self) -> Result<()> {
        let issuer = Url::parse(&self.issuer).ok();
        let issuer = issuer.filter(|url| matches!(url.scheme(), "http" | "https"));
        let issuer = issuer.ok_or_else(|| {
            Error::Invalid("`oidc.issuer` must start with https:// or http://".into())
        })?;
        if self.roles.is_empty() && self.people.is_empty() {
            return Err(Error::Invalid("[oidc] needs `roles` or `people`".into()));
        }
        let narrows = |(claim, value): (&String, &String)| {
            !COMMON_CLAIMS.contains(&claim.as_str()) && !value.eq_ignore_ascii_case(PERSONAL_TENANT)
        };
        if self.roles.contains_key(EVERYONE)
            && is_public(&issuer)
            && !self.required_claims.iter().any(narrows)
        {
            return Err(Error::Invalid(format!(
                "the role for \"*\" in [oidc] would admit anyone with an account at {}; narrow it, \
                 as with required_claims = {{ hd = \"example.com\" }} for Google or your tenant's \
                 own issuer for Entra, or list `people` instead",
                self.issuer
            )));
        }
        Ok(())
    }

    pub(super) fn issuer(&self) -> &str {
        self.issuer.trim_end_matches('/')
    }

    pub(super) fn name_claim(&self) -> &str {
        self.name_claim.as_deref().unwrap_or("email")
    }

    pub(super) fn groups_claim(&self) -> &str {
        self.groups_claim.as_deref().unwrap_or("groups")
    }

    pub(super) fn seconds(&self) -> u32 {
        u32::from(self.hours.unwrap_or(7 * 24).max(1)) * 3600
    }
}

fn is_public(issuer: &Url) -> bool {
    let host = issuer.host_str().unwrap_or_default().trim_end_matches('.');
    let tenant = issuer.path().split('/').nth(1).unwrap_or_default().to_ascii_lowercase();
    PUBLIC_HOSTS.contains(&host.trim_start_matches("www."))
        || (ENTRA_HOSTS.contains(&host) && PUBLIC_TENANTS.contains(&tenant.as_str()))
}
