//! The person whom a request acts for.
//!
//! The gateway names the caller in headers after checking a token. A service believes them
//! because its port admits only holders of the service key.

use data_encoding::BASE64URL_NOPAD;
use http::{HeaderMap, HeaderName, HeaderValue};

use byleave_proto::v1::Role;

use crate::{Error, Result};

const OWNER: HeaderName = HeaderName::from_static("byleave-owner");
const ROLE: HeaderName = HeaderName::from_static("byleave-role");
const TOKEN: HeaderName = HeaderName::from_static("byleave-token-id");
const PROJECTS: HeaderName = HeaderName::from_static("byleave-projects");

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

/// What a list is limited to. An empty field is no limit.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    /// Whose records.
    pub owner: String,
    /// In which projects.
    pub projects: Vec<String>,
}

impl Caller {
    /// byleave itself, for work that no request started.
    pub fn system() -> Self {
        Self { owner: "byleave".to_owned(), role: Role::Admin, ..Self::default() }
    }

    /// Splits a request into its caller and its message.
    pub fn of<T>(request: tonic::Request<T>) -> Result<(Self, T)> {
        let headers: &HeaderMap = request.metadata().as_ref();
        let text = |name: HeaderName| headers.get(name).and_then(|value| value.to_str().ok());
        let role = text(ROLE).and_then(Role::from_str_name);
        let owner = text(OWNER)
            .and_then(|encoded| BASE64URL_NOPAD.decode(encoded.as_bytes()).ok())
            .and_then(|bytes| String::from_utf8(bytes).ok());
        let token_id = text(TOKEN).unwrap_or_default().to_owned();
        let projects =
            text(PROJECTS).unwrap_or_default().split_terminator(',').map(str::to_owned).collect();
        match owner.zip(role) {
            Some((owner, role)) => {
                Ok((Self { owner, role, token_id, projects }, request.into_inner()))
            }
            None => Err(Error::Unauthenticated("the request names no caller; call the gateway")),
        }
    }

    /// Names this caller in `headers`, replacing whoever they named.
    pub fn write(&self, headers: &mut HeaderMap) {
        let owner = HeaderValue::try_from(BASE64URL_NOPAD.encode(self.owner.as_bytes()));
        headers.insert(OWNER, owner.unwrap_or(HeaderValue::from_static("")));
        headers.insert(
            TOKEN,
            HeaderValue::try_from(&self.token_id).unwrap_or(HeaderValue::from_static("")),
        );
        // Ids hold only what a header can. Were one to hold more, the caller would reach nothing.
        headers.insert(
            PROJECTS,
            HeaderValue::try_from(self.projects.join(","))
                .unwrap_or(HeaderValue::from_static("none")),
        );
        headers.insert(ROLE, HeaderValue::from_static(self.role.as_str_name()));
    }

    /// Whether the caller's token reaches a project. A limited one reaches no topic.
    pub fn reaches(&self, project_id: &str) -> bool {
        self.projects.is_empty() || self.projects.iter().any(|id| id == project_id)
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

    /// Whether the caller may see what `owner` owns in a project.
    pub fn may_see(&self, owner: &str, project_id: &str) -> bool {
        (self.role >= Role::Approver || self.owner == owner) && self.reaches(project_id)
    }

    /// What a list must be limited to, given the owner that was asked for.
    pub fn sight(&self, asked: &str) -> Result<Sight> {
        let owner = match asked {
            _ if self.role >= Role::Approver => asked,
            _ if asked.is_empty() || asked == self.owner => &self.owner,
            _ => {
                return Err(Error::Forbidden(
                    "seeing other people's work takes an approver token".into(),
                ));
            }
        };
        Ok(Sight { owner: owner.to_owned(), projects: self.projects.clone() })
    }
}
