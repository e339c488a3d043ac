//! What the audit trail says of a token.

use byleave_db::AuditRecord;
use byleave_domain::Caller;
use byleave_proto::v1::{AuditKind, Token};

pub fn of_token(by: &Caller, kind: AuditKind, token: &Token) -> AuditRecord {
    AuditRecord::new(by, kind, &token.id)
        .with("name", &token.name)
        .with("owner", &token.owner)
        .with("role", token.role())
        .with("projects", token.project_ids.join(", "))
        .with("session_id", &token.session_id)
        .with("expires_at", token.expires_at.map(|at| at.to_string()).unwrap_or_default())
}

/// Whoever holds `token`, as the actor of an entry.
pub fn holder(token: &Token) -> Caller {
    Caller { owner: token.owner.clone(), token_id: token.id.clone(), ..Caller::default() }
}
