//! Tokens, of which only hashes are stored.

use prost::Message;

use byleave_proto::v1::{CreateTokenRequest, ListTokensRequest, Role, Token};
use byleave_runtime::{
    Caller, Db, Error, Result,
    db::{Order, Page},
    ids, limits, sql, time,
};

use crate::LocalToken;

const LOCAL: &str = "local";

#[derive(Clone)]
pub struct Tokens(pub Db);

impl Tokens {
    pub async fn caller(&self, secret: &str) -> Result<Caller> {
        let select =
            sql!("SELECT body FROM gateway_tokens WHERE secret_hash = ?", &ids::digest(&[secret]));
        let token = self.0.read().await?.message::<Token>(select).await?;
        admit(token.ok_or(Error::Unauthenticated("the token is unknown or was revoked"))?)
    }

    /// Accepts this machine's local tokens, in place of any that it had before.
    pub async fn adopt(&self, machine_id: &str, local: &[LocalToken]) -> Result<()> {
        for LocalToken { secret, owner, role } in local {
            let id = ids::derived(LOCAL, &[machine_id, role.as_str_name()]);
            self.store(record(id, &format!("local {role}"), owner, *role), secret).await?;
        }
        Ok(())
    }

    /// The new token and its secret.
    pub async fn create(
        &self,
        caller: &Caller,
        request: CreateTokenRequest,
    ) -> Result<(Token, String)> {
        let role = request.role();
        let owner = Some(request.owner.trim()).filter(|owner| !owner.is_empty());
        let owner = owner.unwrap_or(&caller.owner);
        if role == Role::Unspecified {
            return Err(Error::missing("role"));
        }
        if caller.role < Role::Admin && (role != Role::Agent || owner != caller.owner) {
            return Err(Error::Forbidden(
                "only an admin can create anything but an agent token of their own".into(),
            ));
        }
        limits::check("the bytes in an owner's name", owner, limits::NAME_BYTES)?;
        limits::check("the bytes in a token's name", &request.name, limits::NAME_BYTES)?;
        let request_id = ids::request_id_or_new(&request.request_id);
        let id = ids::derived("tok", &[&caller.owner, &request_id, owner, role.as_str_name()]);
        let secret = ids::secret("byleave");
        Ok((self.store(record(id, &request.name, owner, role), &secret).await?, secret))
    }

    pub async fn list(&self, caller: &Caller, request: ListTokensRequest) -> Result<Page<Token>> {
        let own = if caller.role < Role::Admin { caller.owner.as_str() } else { "" };
        let select = sql!("SELECT position, id, body FROM gateway_tokens WHERE TRUE")
            .filter("owner = ?", own)
            .filter("owner = ?", &request.owner);
        let mut db = self.0.read().await?;
        db.page(select, Order::Ascending, request.page_size, &request.page_token).await
    }

    pub async fn revoke(&self, caller: &Caller, id: &str) -> Result<()> {
        let select = sql!("SELECT body FROM gateway_tokens WHERE id = ?", id);
        let token = self.0.read().await?.message::<Token>(select).await?.filter(|token| {
            caller.role == Role::Admin
                || (token.owner == caller.owner && token.role() <= caller.role)
        });
        let token = token.ok_or_else(|| Error::not_found("token", id))?;
        if token.id.starts_with(LOCAL) {
            return Err(Error::Invalid(format!(
                "a local token would return at the next start; to replace it, delete tokens/{} \
                 in the server's BYLEAVE_HOME and restart the server",
                token.role()
            )));
        }
        self.0.execute(sql!("DELETE FROM gateway_tokens WHERE id = ?", id)).await.map(drop)
    }

    async fn store(&self, token: Token, secret: &str) -> Result<Token> {
        let hash = ids::digest(&[secret.trim()]);
        let mut tx = self.0.write().await?;
        // A state directory that was copied or got a new machine id brings known secrets.
        let moved =
            sql!("DELETE FROM gateway_tokens WHERE secret_hash = ? AND id <> ?", &hash, &token.id);
        tx.execute(moved).await?;
        tx.execute(sql!(
            "INSERT INTO gateway_tokens (id, secret_hash, owner, position, body)
             VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
             SET secret_hash = excluded.secret_hash, owner = excluded.owner, body = excluded.body
             WHERE gateway_tokens.secret_hash <> excluded.secret_hash",
            &token.id,
            &hash,
            &token.owner,
            time::micros(token.created_at),
            token.encode_to_vec(),
        ))
        .await?;
        tx.commit().await.map(|()| token)
    }
}

pub(super) fn admit(token: Token) -> Result<Caller> {
    Ok(Caller { role: token.role(), owner: token.owner, token_id: token.id })
}

fn record(id: String, name: &str, owner: &str, role: Role) -> Token {
    let created_at = Some(time::timestamp(time::now()));
    Token { id, name: name.to_owned(), owner: owner.to_owned(), role: role.into(), created_at }
}
