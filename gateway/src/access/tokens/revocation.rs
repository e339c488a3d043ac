//! Ending a token, and with it what it made.

use byleave_db::{AuditRecord, Sql, Trail, Transaction, sql};
use byleave_domain::{Caller, Error, Result};
use byleave_proto::v1::{AuditKind, Role, Token};

use super::{CHANGED, Tokens, audit};

/// The names of the agent tokens that the command line makes.
const MADE_BY_COMMANDS: [&str; 2] = ["byleave login", "byleave run"];

impl Tokens {
    /// Revokes a token and those that depend on it, and returns their ids.
    pub async fn revoke(&self, caller: &Caller, id: &str) -> Result<Vec<String>> {
        let token = self.get(id).await?.filter(|token| may_revoke(caller, token));
        let token = token.ok_or_else(|| Error::not_found("token", id))?;
        if self.first.contains(&token.id) {
            return Err(Error::Invalid(format!(
                "this token would return at the next start; to replace it, delete tokens/{} \
                 in the server's BYLEAVE_HOME, or change BYLEAVE_ADMIN_TOKEN, and restart the server",
                token.role()
            )));
        }
        let mut tx = self.db.write().await?;
        let ended = delete_with_dependants(&mut tx, caller, vec![token]).await?;
        tx.commit().await.map(|()| ended)
    }

    /// Revokes all of a person's tokens that the caller may, and returns their ids.
    pub async fn revoke_all_of(&self, caller: &Caller, owner: &str) -> Result<Vec<String>> {
        if caller.role < Role::Admin && caller.owner != owner {
            return Err(Error::Forbidden("revoking someone else's tokens takes an admin".into()));
        }
        let mut tx = self.db.write().await?;
        let mut tokens = owned_by(&mut tx, owner).await?;
        tokens.retain(|token| may_revoke(caller, token) && !self.first.contains(&token.id));
        let ended = delete_with_dependants(&mut tx, caller, tokens).await?;
        let free = sql!("DELETE FROM gateway_people WHERE owner = ?", owner);
        if caller.role == Role::Admin && tx.execute(free).await? > 0 {
            let record = AuditRecord::new(caller, AuditKind::PersonRemoved, owner);
            tx.audit(Trail::Gateway, record).await?;
        }
        tx.commit().await.map(|()| ended)
    }

    /// Revokes the tokens that end with a session.
    pub async fn end_with(&self, session_id: &str) -> Result<()> {
        let select = sql!("SELECT body FROM gateway_tokens WHERE session_id = ?", session_id);
        let tokens: Vec<Token> = self.db.read().await?.messages(select).await?;
        if tokens.is_empty() {
            return Ok(());
        }
        let mut tx = self.db.write().await?;
        delete_with_dependants(&mut tx, &Caller::system(), tokens).await?;
        tx.commit().await
    }
}

/// Runs a deletion of first tokens whose place others take.
pub(super) async fn replace(tx: &mut Transaction, delete: Sql) -> Result<()> {
    for token in tx.messages::<Token>(delete.push("RETURNING body", [])).await? {
        let record = audit::of_token(&Caller::system(), AuditKind::TokenRevoked, &token);
        tx.audit(Trail::Gateway, record).await?;
    }
    Ok(())
}

fn may_revoke(caller: &Caller, token: &Token) -> bool {
    caller.role == Role::Admin
        || (token.owner == caller.owner
            && token.role() <= caller.role
            && (caller.projects.is_empty()
                || (!token.project_ids.is_empty()
                    && token.project_ids.iter().all(|id| caller.reaches(id)))))
}

async fn delete_with_dependants(
    tx: &mut Transaction,
    by: &Caller,
    mut tokens: Vec<Token>,
) -> Result<Vec<String>> {
    let mut ended = Vec::new();
    while let Some(token) = tokens.pop() {
        if tx.execute(sql!("DELETE FROM gateway_tokens WHERE id = ?", &token.id)).await? == 0 {
            continue;
        }
        if token.role() > Role::Agent {
            let same_owner = owned_by(tx, &token.owner).await?;
            tokens.extend(same_owner.into_iter().filter(|other| depends_on(other, &token)));
        }
        tx.audit(Trail::Gateway, audit::of_token(by, AuditKind::TokenRevoked, &token)).await?;
        ended.push(token.id);
    }
    tx.wake(CHANGED);
    Ok(ended)
}

async fn owned_by(tx: &mut Transaction, owner: &str) -> Result<Vec<Token>> {
    tx.messages(sql!("SELECT body FROM gateway_tokens WHERE owner = ?", owner)).await
}

/// Of one person's tokens. An admin token stands alone, so that its creator can be retired.
fn depends_on(token: &Token, creator: &Token) -> bool {
    match token.created_by.as_str() {
        // Version 0.1.0 did not record who made a token.
        "" => token.role() == Role::Agent && MADE_BY_COMMANDS.contains(&token.name.as_str()),
        id => id == creator.id && token.role() < Role::Admin,
    }
}
