//! The person whom a request acts for.
//!
//! The gateway names the caller in a header after checking a token. A service trusts it
//! because its port admits only holders of the service key.

use data_encoding::BASE64URL_NOPAD;
use http::{HeaderMap, HeaderName, HeaderValue};

use byleave_proto::v1::Role;

use crate::{Error, Result};

const HEADER: HeaderName = HeaderName::from_static("byleave-caller");

/// An authenticated caller. Handlers get their request only together with one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The owner of the token.
    pub owner: String,
    /// What the token may do.
    pub role: Role,
    /// The id of the token, if there is one.
    pub token_id: String,
    /// If there are any, the token reaches only these projects and their runs.
    pub projects: Vec<String>,
}

/// A caller as a header: its role, owner in base64, token id and projects, with spaces between.
#[derive(Clone)]
pub struct CallerHeader(HeaderValue);

impl CallerHeader {
    /// Names this caller in `headers`, replacing whoever they named.
    pub fn write(self, headers: &mut HeaderMap) {
        headers.insert(HEADER, self.0);
    }
}

impl From<&Caller> for CallerHeader {
    fn from(caller: &Caller) -> Self {
        let (owner, projects) =
            (BASE64URL_NOPAD.encode(caller.owner.as_bytes()), caller.projects.join(","));
        let text = [caller.role.as_str_name(), &owner, &caller.token_id, &projects].join(" ");
        // Ids hold only what a header can. Were one to hold more, the header would name nobody.
        Self(HeaderValue::try_from(text.trim_end()).unwrap_or(HeaderValue::from_static("")))
    }
}

impl Caller {
    /// byleave itself, for work that no request started.
    pub fn system() -> Self {
        Self { owner: "byleave".to_owned(), role: Role::Admin, ..Self::default() }
    }

    /// A person with a member's rights, where no token of theirs is at hand.
    pub fn member(owner: impl Into<String>) -> Self {
        Self { owner: owner.into(), role: Role::Member, ..Self::default() }
    }

    /// Splits a request into its caller and its message.
    pub fn of<T>(request: tonic::Request<T>) -> Result<(Self, T)> {
        let headers: &HeaderMap = request.metadata().as_ref();
        match Self::in_headers(headers) {
            Some(caller) => Ok((caller, request.into_inner())),
            None => Err(Error::Unauthenticated("the request names no caller; call the gateway")),
        }
    }

    /// The caller that `headers` name, if any.
    pub fn in_headers(headers: &HeaderMap) -> Option<Self> {
        headers.get(HEADER).and_then(Self::parse)
    }

    fn parse(header: &HeaderValue) -> Option<Self> {
        let mut fields = header.to_str().ok()?.splitn(4, ' ');
        let mut field = || fields.next().unwrap_or_default();
        Some(Self {
            role: Role::from_str_name(field())?,
            owner: String::from_utf8(BASE64URL_NOPAD.decode(field().as_bytes()).ok()?).ok()?,
            token_id: field().to_owned(),
            projects: field().split_terminator(',').map(str::to_owned).collect(),
        })
    }

    /// Whether the caller's token reaches a project. A limited one reaches no topic.
    pub fn reaches(&self, project_id: &str) -> bool {
        self.projects.is_empty() || self.projects.iter().any(|id| id == project_id)
    }

    /// Refuses a token that is limited to some projects.
    pub fn require_all_projects(&self) -> Result<()> {
        self.require("")
    }

    /// Refuses a project that the caller's token does not reach.
    pub fn require(&self, project_id: &str) -> Result<()> {
        match self.reaches(project_id) {
            true => Ok(()),
            false => Err(Error::Forbidden(format!(
                "this token works only in the projects {}",
                self.projects.join(", ")
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_survives_a_round_trip_through_its_header() {
        let projects = vec!["prj-a".into(), "prj-b".into()];
        let limited = Caller {
            owner: "Zoë van Dijk\n".into(),
            role: Role::Agent,
            token_id: String::new(),
            projects,
        };
        for caller in
            [Caller::system(), Caller { token_id: "tok-1".into(), ..limited.clone() }, limited]
        {
            assert_eq!(Caller::parse(&CallerHeader::from(&caller).0), Some(caller));
        }
    }
}
