//! Bringing a service's tables up to date, and living with those of a later release.

use sqlx::migrate::Migrator;

use super::{Db, Pools};
use crate::{Error, Result, sql};

/// A migration named `NNNN_additive_….sql` promises that earlier releases go on working.
const ADDITIVE: &str = "additive";

impl Db {
    /// Applies what `<service>_migrations` lacks. On PostgreSQL, replicas take turns under a lock.
    pub async fn migrate(&self, service: &str, mut migrator: Migrator) -> Result<()> {
        let table = format!("{service}_migrations");
        migrator.dangerous_set_table_name(table.clone());
        migrator.set_ignore_missing(true);
        match &self.pools {
            Pools::Sqlite { writer, .. } => migrator.run(writer).await?,
            Pools::Postgres(pool) => migrator.run(pool).await?,
        }
        let applied: Vec<(i64, String)> =
            self.read().await?.rows(sql!("SELECT version, description FROM").name(&table)).await?;
        match applied.iter().find(|(version, name)| {
            !migrator.version_exists(*version) && !name.starts_with(ADDITIVE)
        }) {
            None => Ok(()),
            Some((version, name)) => Err(Error::Conflict(format!(
                "a newer byleave has changed the {service} tables (migration {version}, {name}); \
                 run that version, or restore a backup from before it"
            ))),
        }
    }
}
