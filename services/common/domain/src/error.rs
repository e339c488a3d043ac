//! Every failure that a service reports, and the one mapping to a gRPC status.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// The result of a service's work.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The `domain` of every `google.rpc.ErrorInfo` that byleave sends.
pub const DOMAIN: &str = "byleave";

const BAD_PATH: &str = "BAD_PATH";
const OVERLOADED: &str = "OVERLOADED";
const RATE_LIMITED: &str = "RATE_LIMITED";

/// What the database's driver reported.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct DatabaseFailure {
    /// Its words.
    pub message: String,
    /// The database's own words, if they say that it is damaged or gone.
    pub loss: Option<String>,
}

/// A failure, worded for the person who has to fix it.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("{0}")]
    Forbidden(String),
    #[error("there is no {what} {id:?}")]
    NotFound { what: &'static str, id: String },
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    BadPath(String),
    #[error("{0}")]
    InvalidPolicy(String),
    #[error("{0}")]
    UnknownOption(String),
    #[error("{0}")]
    GateSettled(String),
    #[error("{0}")]
    Conflict(String),
    #[error("session {0} has ended; start a new one")]
    SessionEnded(String),
    #[error("this request id was used for a different call; send a new one")]
    RequestIdReused,
    #[error("over the limit on {name}, which is {limit}")]
    Limit { name: &'static str, limit: usize },
    #[error("the server is overloaded; try again in a moment")]
    Overloaded,
    #[error("this token is over its share of {0}; try again in a moment")]
    RateLimited(String),
    #[error("{0}")]
    Unreachable(String),
    #[error("the database failed: {0}")]
    Database(DatabaseFailure),
    #[error(
        "the database is lost: {0}. Restore a backup with `byleave restore FILE`, or start again \
         with no data and the starter policy with `byleave restore --empty`"
    )]
    DatabaseLost(String),
    #[error("the database could not be migrated: {0}")]
    Migration(String),
    #[error("a stored record is unreadable: {0}")]
    Corrupt(prost::DecodeError),
    #[error("{0}")]
    Internal(String),
    /// Another service's error, passed on unchanged.
    #[error("{}", .0.message())]
    Upstream(#[from] Status),
}

// By hand, since `#[from]` would make it a source, and a report would then give it twice.
impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::Corrupt(error)
    }
}

impl Error {
    /// Something that does not exist, or that the caller may not know of.
    pub fn not_found(what: &'static str, id: &str) -> Self {
        Self::NotFound { what, id: crate::limits::clip(id, 200).into_owned() }
    }

    /// Whether the registry turned a path down.
    pub fn is_bad_path(&self) -> bool {
        matches!(self, Self::Upstream(status) if reason(status).as_deref() == Some(BAD_PATH))
    }

    /// Whether another service found no such thing.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Upstream(status) if status.code() == Code::NotFound)
    }

    /// [`Error::DatabaseLost`], if this is how a database that was in use says that it is gone.
    pub fn or_lost(self) -> Self {
        match self {
            Self::Database(DatabaseFailure { loss: Some(cause), .. }) => Self::DatabaseLost(cause),
            other => other,
        }
    }

    /// A failure that nothing the caller did explains.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::Internal(cause.to_string())
    }

    /// A required field of a request or reply that was left out.
    pub fn missing(field: &str) -> Self {
        Self::Invalid(format!("`{field}` is required"))
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let error = error.or_lost();
        let (code, reason) = match error {
            Error::Upstream(status) => return status,
            Error::Unauthenticated(_) => (Code::Unauthenticated, "UNAUTHENTICATED"),
            Error::Forbidden(_) => (Code::PermissionDenied, "FORBIDDEN"),
            Error::NotFound { .. } => (Code::NotFound, "NOT_FOUND"),
            Error::Invalid(_) => (Code::InvalidArgument, "INVALID_ARGUMENT"),
            Error::BadPath(_) => (Code::InvalidArgument, BAD_PATH),
            Error::InvalidPolicy(_) => (Code::InvalidArgument, "INVALID_POLICY"),
            Error::UnknownOption(_) => (Code::InvalidArgument, "UNKNOWN_OPTION"),
            Error::GateSettled(_) => (Code::FailedPrecondition, "GATE_SETTLED"),
            Error::Conflict(_) => (Code::FailedPrecondition, "CONFLICT"),
            Error::SessionEnded(_) => (Code::FailedPrecondition, "SESSION_ENDED"),
            Error::RequestIdReused => (Code::AlreadyExists, "REQUEST_ID_REUSED"),
            Error::Limit { .. } => (Code::ResourceExhausted, "LIMIT_EXCEEDED"),
            Error::Overloaded => (Code::ResourceExhausted, OVERLOADED),
            Error::RateLimited(_) => (Code::ResourceExhausted, RATE_LIMITED),
            Error::Unreachable(_) => (Code::Unavailable, "UNREACHABLE"),
            Error::Database(_) => (Code::Unavailable, "DATABASE_FAILED"),
            Error::DatabaseLost(_) => (Code::FailedPrecondition, "DATABASE_LOST"),
            Error::Migration(_) | Error::Corrupt(_) | Error::Internal(_) => {
                (Code::Internal, "INTERNAL")
            }
        };
        if matches!(error, Error::Database(_)) || code == Code::Internal {
            tracing::error!(%error, "request failed");
        }
        let details = ErrorDetails::with_error_info(reason, DOMAIN, HashMap::new());
        // A status travels in headers, where a long echo of the input would break the connection.
        Status::with_error_details(code, crate::limits::clip(&error.to_string(), 1000), details)
    }
}

/// The stable reason that byleave attached to a status, such as `BAD_PATH`.
pub fn reason(status: &Status) -> Option<String> {
    status.get_details_error_info().map(|info| info.reason)
}

/// Whether the same call may succeed later: the connection was lost or the server is unavailable.
pub fn is_transient(status: &Status) -> bool {
    match status.code() {
        Code::Unavailable => true,
        Code::ResourceExhausted => {
            matches!(reason(status).as_deref(), Some(OVERLOADED | RATE_LIMITED))
        }
        // tonic reports a connection that broke mid-reply with these, and without our details.
        Code::Unknown | Code::Cancelled | Code::Internal => reason(status).is_none(),
        _ => false,
    }
}
