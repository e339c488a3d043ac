//! Tokens, of which only hashes are stored.

pub(super) mod audit;
mod first;
mod revocation;

use std::sync::Arc;

use prost::Message;

use byleave_db::{self as db, Cache, Db, Order, Page, Subscription, Trail, sql};
use byleave_domain::{
    Caller, Error, Result, ids, limits,
    time::{self, Micros},
};
use byleave_proto::v1::{AuditKind, CreateTokenRequest, ListTokensRequest, Role, Token};

pub use first::{FirstTokens, LocalToken};

const LOCAL: &str = "local";
const SIGN_IN: &str = "sso";

/// The topic that a revocation wakes.
const CHANGED: &str = "tokens";

const UNKNOWN: Error = Error::Unauthenticated("the token is unknown or was revoked");

const CONTACT_PRECISION: Micros = 60 * time::SECOND;
const PROJECTS: usize = 100;

/// How long a sign-in that has ended still shows when its owner last called.
const KEPT: Micros = 30 * time::DAY;

#[derive(Clone)]
pub struct Tokens {
    db: Db,
    /// By the digests of their secrets.
    in_use: Cache<Arc<Token>>,
    /// The ids of those that this server stores again whenever it starts.
    first: Arc<[String]>,
}

impl Tokens {
    /// Accepts the first tokens, in place of those that this machine had before.
    pub async fn open(db: Db, machine_id: &str, first: &FirstTokens) -> Result<Self> {
        let records = match first {
            FirstTokens::Local(local) => {
                Vec::from_iter(local.iter().map(|LocalToken { secret, owner, role }| {
                    let id = ids::derived(LOCAL, &[machine_id, role.as_str_name()]);
                    (record(id, &format!("local {role}"), owner, *role), secret)
                }))
            }
            FirstTokens::Deployment(secret) => {
                let mut tx = db.write().await?;
                let local =
                    sql!("DELETE FROM gateway_tokens WHERE id LIKE ?", &format!("{LOCAL}-%"));
                revocation::replace(&mut tx, local).await?;
                tx.commit().await?;
                vec![(record("first-admin".into(), "first admin", "admin", Role::Admin), secret)]
            }
        };
        let first = records.iter().map(|(token, _)| token.id.clone()).collect();
        let tokens = Self { db, in_use: Cache::new(db::REPLICA_LAG), first };
        for (token, secret) in records {
            tokens.store(&Caller::system(), token, secret, AuditKind::TokenReissued).await?;
        }
        Ok(tokens)
    }

    pub fn db(&self) -> &Db {
        &self.db
    }

    /// Wakes whenever a token is stored or revoked.
    pub fn changes(&self) -> Subscription {
        self.db.subscribe(CHANGED)
    }

    /// The token with `secret`, if that was read a moment ago and nothing has changed since.
    pub fn cached(&self, secret: &str) -> Option<Arc<Token>> {
        self.in_use.get(&ids::digest(&[secret]))
    }

    /// The token with `secret`. `client` is its user agent.
    pub async fn find(&self, secret: &str, client: &str) -> Result<Arc<Token>> {
        let hash = ids::digest(&[secret]);
        let (changes, select) = (
            self.db.subscribe(CHANGED),
            sql!("SELECT body FROM gateway_tokens WHERE secret_hash = ?", &hash),
        );
        let token = self.db.read().await?.message::<Token>(select).await?;
        let Some(token) = token else {
            // In a database that was emptied, every token is unknown.
            self.db.verify().await?;
            return Err(UNKNOWN);
        };
        admit(&token)?;
        self.note_contact(&token, &hash, client);
        let token = Arc::new(token);
        self.in_use.put(&hash, changes, token.clone());
        Ok(token)
    }

    /// In the background, since no call should wait for this or fail with it.
    fn note_contact(&self, token: &Token, hash: &str, user_agent: &str) {
        let client =
            limits::clip(user_agent.split(' ').next().unwrap_or_default(), 60).into_owned();
        if client != token.client
            || time::now() - time::micros(token.last_contact_at) > CONTACT_PRECISION
        {
            let seen = Token {
                last_contact_at: Some(time::timestamp(time::now())),
                client,
                ..token.clone()
            };
            let (db, update) = (
                self.db.clone(),
                sql!(
                    "UPDATE gateway_tokens SET body = ? WHERE secret_hash = ?",
                    seen.encode_to_vec(),
                    hash
                ),
            );
            tokio::spawn(async move { db.execute(update).await.is_ok() });
        }
    }

    /// A token for someone whom the identity provider vouches for. Nobody knows its secret yet.
    pub async fn for_sign_in(&self, owner: &str, role: Role, seconds: u32) -> Result<Token> {
        limits::check("the bytes in an owner's name", owner, limits::NAME_BYTES)?;
        let ended = sql!(
            "DELETE FROM gateway_tokens WHERE id LIKE ? AND ends_at < ?",
            &format!("{SIGN_IN}-%"),
            time::now() - KEPT
        );
        self.db.execute(ended).await?;
        let expires_at = time::after(time::now(), seconds).map(time::timestamp);
        let token =
            Token { expires_at, ..record(ids::random(SIGN_IN), "single sign-on", owner, role) };
        let by = Caller::member(owner);
        self.store(&by, token, &ids::secret("byleave"), AuditKind::TokenReissued).await
    }

    /// Gives such a token a new secret, and returns that.
    pub async fn reveal(&self, id: &str) -> Result<String> {
        let token = self.get(id).await?.filter(|token| token.id.starts_with(SIGN_IN));
        let secret = ids::secret("byleave");
        let token =
            token.ok_or(Error::Unauthenticated("that link is not from a single sign-on"))?;
        self.store(&audit::holder(&token), token, &secret, AuditKind::SignedIn)
            .await
            .map(|_| secret)
    }

    async fn get(&self, id: &str) -> Result<Option<Token>> {
        self.db
            .read()
            .await?
            .message(sql!("SELECT body FROM gateway_tokens WHERE id = ?", id))
            .await
    }

    /// Those of these tokens that exist.
    pub async fn get_all(&self, ids: impl Iterator<Item = &String>) -> Result<Vec<Token>> {
        let select = sql!("SELECT body FROM gateway_tokens WHERE id IN").list(ids);
        self.db.read().await?.messages(select).await
    }

    /// The new token and its secret. Its projects are ids that the caller reaches.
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
        let request_id = ids::request_id_or_new(&request.request_id)?;
        let id = ids::derived("tok", &[&caller.owner, &request_id, owner, role.as_str_name()]);
        if role == Role::Admin && !request.projects.is_empty() {
            return Err(Error::Invalid("an admin's token cannot be limited to projects".into()));
        }
        if request.projects.len() > PROJECTS {
            return Err(Error::Limit { name: "a token's projects", limit: PROJECTS });
        }
        // A new token gets no later expiry or wider reach than its creator's, unless an admin asks.
        let is_free = caller.role == Role::Admin && request.ttl_seconds > 0;
        let own = self.get(&caller.token_id).await?.ok_or(UNKNOWN)?;
        let own = if is_free { Token::default() } else { own };
        let ends = [
            time::after(time::now(), request.ttl_seconds),
            own.expires_at.map(|at| time::micros(Some(at))),
        ];
        let token = Token {
            expires_at: ends.into_iter().flatten().min().map(time::timestamp),
            project_ids: if request.projects.is_empty() {
                own.project_ids
            } else {
                request.projects.clone()
            },
            created_by: caller.token_id.clone(),
            session_id: request.session_id.clone(),
            ..record(id, &request.name, owner, role)
        };
        let secret = ids::secret("byleave");
        Ok((self.store(caller, token, &secret, AuditKind::TokenReissued).await?, secret))
    }

    pub async fn list(&self, caller: &Caller, request: ListTokensRequest) -> Result<Page<Token>> {
        let own = if caller.role < Role::Admin { caller.owner.as_str() } else { "" };
        let select = sql!("SELECT position, id, body FROM gateway_tokens WHERE TRUE")
            .filter("owner = ?", own)
            .filter("owner = ?", &request.owner);
        let mut db = self.db.read().await?;
        db.page(select, Order::Ascending, request.page_size, &request.page_token).await
    }

    /// `if_known` is what the audit trail calls a new secret for a token that is stored already.
    async fn store(
        &self,
        by: &Caller,
        token: Token,
        secret: &str,
        if_known: AuditKind,
    ) -> Result<Token> {
        let hash = ids::digest(&[secret.trim()]);
        let mut tx = self.db.write().await?;
        // Locking its creator keeps a revocation from missing it.
        let lock = sql!("UPDATE gateway_tokens SET owner = owner WHERE id = ?", &token.created_by);
        if !token.created_by.is_empty() && tx.execute(lock).await? == 0 {
            return Err(UNKNOWN);
        }
        // A state directory that was copied or got a new machine id brings known secrets.
        let moved =
            sql!("DELETE FROM gateway_tokens WHERE secret_hash = ? AND id <> ?", &hash, &token.id);
        revocation::replace(&mut tx, moved).await?;
        // A new secret ends the sign-ins that the old one made.
        tx.execute(sql!(
            "DELETE FROM gateway_sign_ins
             WHERE token_id IN (SELECT id FROM gateway_tokens WHERE id = ? AND secret_hash <> ?)",
            &token.id,
            &hash,
        ))
        .await?;
        let known =
            tx.number(sql!("SELECT COUNT(*) FROM gateway_tokens WHERE id = ?", &token.id)).await?;
        let changed = tx.execute(sql!(
            "INSERT INTO gateway_tokens (id, secret_hash, owner, ends_at, position, body, session_id)
             VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
             SET secret_hash = excluded.secret_hash, owner = excluded.owner, ends_at = excluded.ends_at,
                 body = excluded.body, session_id = excluded.session_id
             WHERE gateway_tokens.secret_hash <> excluded.secret_hash",
            &token.id,
            &hash,
            &token.owner,
            token.expires_at.map(|at| time::micros(Some(at))),
            time::micros(token.created_at),
            token.encode_to_vec(),
            &token.session_id,
        ))
        .await?;
        if changed > 0 {
            let kind = if known == 0 { AuditKind::TokenCreated } else { if_known };
            tx.audit(Trail::Gateway, audit::of_token(by, kind, &token)).await?;
        }
        tx.wake(CHANGED);
        tx.commit().await.map(|()| token)
    }
}

pub(super) fn admit(token: &Token) -> Result<Caller> {
    if token.expires_at.is_some() && time::micros(token.expires_at) <= time::now() {
        return Err(Error::Unauthenticated("the token has expired"));
    }
    let Token { id, owner, project_ids, .. } = token;
    Ok(Caller {
        role: token.role(),
        owner: owner.clone(),
        token_id: id.clone(),
        projects: project_ids.clone(),
    })
}

fn record(id: String, name: &str, owner: &str, role: Role) -> Token {
    let created_at = Some(time::timestamp(time::now()));
    Token {
        id,
        name: name.to_owned(),
        owner: owner.to_owned(),
        role: role.into(),
        created_at,
        ..Token::default()
    }
}
