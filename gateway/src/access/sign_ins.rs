//! Single-use links to the console, and the cookies that they are traded for.

use byleave_db::{AuditRecord, Db, Trail, Transaction, sql};
use byleave_domain::{
    Caller, Error, Result, ids,
    time::{DAY, Micros, SECOND},
};
use byleave_proto::v1::{AuditKind, Role, Token};
use byleave_rpc::Transport;

use super::{Tokens, tokens};

const LINK_LIFE: Micros = 300 * SECOND;
const BROWSER_LIFE: Micros = 7 * DAY;

/// What a single-use link is traded for.
#[derive(Clone, Copy)]
pub enum Link {
    /// A browser's cookie.
    Console,
    /// The secret of its token.
    Login,
}

impl Link {
    fn kind(self) -> &'static str {
        match self {
            Self::Console => "link",
            Self::Login => "login",
        }
    }
}

#[derive(Clone)]
pub struct SignIns {
    db: Db,
    /// Only this process's console can turn a cookie into a bearer token.
    prefix: String,
}

impl SignIns {
    pub fn new(db: Db) -> Self {
        Self { db, prefix: ids::secret("console") }
    }

    /// The code of a new link.
    pub async fn link(&self, link: Link, token_id: &str) -> Result<String> {
        let code = ids::secret("link");
        self.add(link.kind(), &code, token_id, LINK_LIFE, None).await.map(|()| code)
    }

    /// The same for the console, where a caller asks for it and may pass it on.
    pub async fn link_for(&self, caller: &Caller) -> Result<String> {
        let (code, event) = (ids::secret("link"), Some(AuditKind::SignInLinkCreated));
        self.add(Link::Console.kind(), &code, &caller.token_id, LINK_LIFE, event)
            .await
            .map(|()| code)
    }

    /// The token behind `bearer`, if that came from the console.
    pub async fn token(&self, bearer: &str) -> Result<Option<Token>> {
        let Some(cookie) = bearer.strip_prefix(&self.prefix) else { return Ok(None) };
        let select = sql!(
            "SELECT body FROM gateway_sign_ins s JOIN gateway_tokens ON id = token_id
             WHERE s.secret_hash = ? AND kind = 'browser' AND s.expires_at > ?",
            &ids::digest(&[cookie]),
            self.db.now().await?,
        );
        let token = self.db.read().await?.message::<Token>(select).await?;
        token.ok_or(Error::Unauthenticated("the sign-in has ended; sign in again")).map(Some)
    }

    async fn add(
        &self,
        kind: &str,
        secret: &str,
        token_id: &str,
        life: Micros,
        event: Option<AuditKind>,
    ) -> Result<()> {
        let now = self.db.now().await?;
        self.db.execute(sql!("DELETE FROM gateway_sign_ins WHERE expires_at <= ?", now)).await?;
        let insert = sql!(
            "INSERT INTO gateway_sign_ins (secret_hash, kind, token_id, expires_at) VALUES (?, ?, ?, ?)",
            &ids::digest(&[secret]),
            kind,
            token_id,
            now + life,
        );
        let mut tx = self.db.write().await?;
        tx.execute(insert).await?;
        if let Some(event) = event {
            record(&mut tx, event, token_id).await?;
        }
        tx.commit().await
    }

    /// Uses a link up, and returns the id of its token.
    pub async fn redeem(&self, link: Link, code: &str) -> Result<String> {
        let take = sql!(
            "DELETE FROM gateway_sign_ins WHERE secret_hash = ? AND kind = ? AND expires_at > ? RETURNING token_id",
            &ids::digest(&[code]),
            link.kind(),
            self.db.now().await?,
        );
        let mut tx = self.db.write().await?;
        let token_id = tx.texts(take).await?.pop();
        tx.commit().await?;
        token_id.ok_or(Error::Unauthenticated(
            "this link was used or has expired; `byleave console` makes another",
        ))
    }
}

/// Puts what a token's holder does with the console in the audit trail.
async fn record(tx: &mut Transaction, event: AuditKind, token_id: &str) -> Result<()> {
    let select = sql!("SELECT body FROM gateway_tokens WHERE id = ?", token_id);
    let token: Token =
        tx.message(select).await?.ok_or_else(|| Error::not_found("token", token_id))?;
    let record = AuditRecord::new(&tokens::audit::holder(&token), event, token_id)
        .with("role", token.role())
        .with("client", "console");
    tx.audit(Trail::Gateway, record).await
}

/// What the console is given: sign-ins, and the same guarded port that every client calls.
pub struct ConsoleAccess {
    pub sign_ins: SignIns,
    pub tokens: Tokens,
    pub port: Transport,
}

#[tonic::async_trait]
impl byleave_console::SignIns for ConsoleAccess {
    async fn begin(&self, proof: &str, cookie: &str) -> Result<()> {
        let token_id = match proof.starts_with("link_") {
            true => self.sign_ins.redeem(Link::Console, proof).await?,
            false => match tokens::admit(&*self.tokens.find(proof, "console").await?)? {
                caller if caller.role < Role::Member => {
                    return Err(Error::Forbidden(match caller.role {
                        Role::Policy => "a policy token cannot sign in".into(),
                        _ => "an agent's token cannot sign in".into(),
                    }));
                }
                caller => caller.token_id,
            },
        };
        self.sign_ins
            .add("browser", cookie, &token_id, BROWSER_LIFE, Some(AuditKind::SignedIn))
            .await
    }

    async fn end(&self, cookie: &str) -> Result<()> {
        let delete = "DELETE FROM gateway_sign_ins WHERE secret_hash = ? RETURNING token_id";
        let mut tx = self.sign_ins.db.write().await?;
        if let Some(token_id) = tx.texts(sql!(delete, &ids::digest(&[cookie]))).await?.pop() {
            record(&mut tx, AuditKind::SignedOut, &token_id).await?;
        }
        tx.commit().await
    }

    fn api(&self, cookie: &str) -> Result<Transport> {
        self.port.clone().with_bearer(&format!("{}{cookie}", self.sign_ins.prefix))
    }
}
