//! The person whom a request acts for.
//!
//! The gateway names the caller in two headers after checking a token. A service believes them
//! because its port admits only holders of the service key.

use data_encoding::BASE64URL_NOPAD;
use http::{HeaderMap, HeaderValue};

use byleave_proto::v1::Role;

use crate::{Error, Result};

const OWNER: &str = "byleave-owner";
const ROLE: &str = "byleave-role";
const TOKEN: &str = "byleave-token-id";

/// An authenticated caller. Handlers get their request only together with one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    /// The owner of the token.
    pub owner: String,
    /// What the token may do.
    pub role: Role,
    /// The id of the token, if there is one.
    pub token_id: String,
}

impl Caller {
    /// byleave itself, for work that no request started.
    pub fn system() -> Self {
        Self { owner: "byleave".to_owned(), role: Role::Admin, ..Self::default() }
    }

    /// Splits a request into its caller and its message.
    pub fn of<T>(request: tonic::Request<T>) -> Result<(Self, T)> {
        let text = |name| request.metadata().get(name).and_then(|value| value.to_str().ok());
        let role = text(ROLE).and_then(Role::from_str_name);
        let owner = text(OWNER)
            .and_then(|encoded| BASE64URL_NOPAD.decode(encoded.as_bytes()).ok())
            .and_then(|bytes| String::from_utf8(bytes).ok());
        let token_id = text(TOKEN).unwrap_or_default().to_owned();
        match owner.zip(role) {
            Some((owner, role)) => Ok((Self { owner, role, token_id }, request.into_inner())),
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
        headers.insert(ROLE, HeaderValue::from_static(self.role.as_str_name()));
    }

    /// Whether the caller may see what `owner` owns.
    pub fn may_see(&self, owner: &str) -> bool {
        self.role >= Role::Approver || self.owner == owner
    }

    /// The owner that a list must be limited to, given the one asked for. Empty means everyone.
    pub fn owner_filter(&self, asked: &str) -> Result<String> {
        match asked {
            "" if self.role < Role::Approver => Ok(self.owner.clone()),
            _ if self.may_see(asked) => Ok(asked.to_owned()),
            _ => Err(Error::Forbidden("seeing other people's work takes an approver token".into())),
        }
    }
}
