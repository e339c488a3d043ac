//! Which of the provider's accounts each owner's name belongs to.
//!
//! A name can pass to someone else at the provider. A subject never does.

use byleave_db::{AuditRecord, Db, Trail, sql};
use byleave_domain::{Caller, Error, Result, limits};
use byleave_proto::v1::AuditKind;

/// The owners of the first admin token and of what byleave does by itself.
const RESERVED: [&str; 2] = ["admin", "byleave"];

pub struct People<'a> {
    pub db: &'a Db,
    pub issuer: &'a str,
}

impl People<'_> {
    pub async fn owner(&self, subject: &str) -> Result<Option<String>> {
        let select = sql!(
            "SELECT owner FROM gateway_people WHERE issuer = ? AND subject = ?",
            self.issuer,
            subject
        );
        Ok(self.db.read().await?.texts(select).await?.pop())
    }

    /// Gives `owner`, with all that it has, to `subject`, unless another account holds it.
    pub async fn add(&self, subject: &str, owner: &str) -> Result<()> {
        limits::check("the bytes in an owner's name", owner, limits::NAME_BYTES)?;
        if RESERVED.iter().any(|name| name.eq_ignore_ascii_case(owner)) {
            return Err(Error::Forbidden(format!(
                "the name {owner} is reserved; sign in with another account"
            )));
        }
        let mut tx = self.db.write().await?;
        // After a change of provider, the old one's subjects mean nothing.
        tx.execute(sql!(
            "DELETE FROM gateway_people WHERE owner = ? AND issuer <> ?",
            owner,
            self.issuer
        ))
        .await?;
        let added = tx
            .execute(sql!(
                "INSERT INTO gateway_people (issuer, subject, owner) VALUES (?, ?, ?)
             ON CONFLICT DO NOTHING",
                self.issuer,
                subject,
                owner
            ))
            .await?;
        if added > 0 {
            let by = Caller::member(owner);
            let record = AuditRecord::new(&by, AuditKind::PersonAdded, owner)
                .with("issuer", self.issuer)
                .with("subject", subject);
            tx.audit(Trail::Gateway, record).await?;
        }
        tx.commit().await?;
        if self.owner(subject).await?.as_deref() == Some(owner) {
            return Ok(());
        }
        Err(Error::Forbidden(format!(
            "the name {owner} belongs to another account of the identity provider; \
             an admin can free it with `byleave token revoke --owner {owner}`"
        )))
    }
}
