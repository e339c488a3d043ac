//! Bringing a service's tables up to date, and living with those of a later release.

use sqlx::{
    SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
};

use super::{Db, Pools};
use crate::failure::not_migrated;
use crate::sql;
use byleave_domain::{Error, Result};

/// A migration named `NNNN_additive_….sql` promises that earlier releases go on working.
const ADDITIVE: &str = "additive";

/// Embeds files of the crate's `migrations` folder, each named without its `.sql`.
///
/// `sqlx::migrate!` would find them by itself, but builds both drivers a second time to do so.
#[macro_export]
macro_rules! migrations {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/migrations/", $name, ".sql")))),+]
    };
}

/// A migration's file name and its text.
type File = (&'static str, &'static str);

/// Reads `NNNN_what_it_does` as sqlx does.
fn migration(&(name, text): &File) -> Result<Migration> {
    let parts = name.split_once('_').and_then(|(number, rest)| Some((number.parse().ok()?, rest)));
    let (version, description) =
        parts.ok_or_else(|| Error::Internal(format!("the migration {name} has no number")))?;
    Ok(Migration::new(
        version,
        description.replace('_', " ").into(),
        MigrationType::Simple,
        text.into_sql_str(),
        false,
    ))
}

impl Db {
    /// Applies what `<service>_migrations` lacks. On PostgreSQL, replicas take turns under a lock.
    pub async fn migrate(&self, service: &str, files: &[File]) -> Result<()> {
        let mut migrator =
            Migrator::with_migrations(files.iter().map(migration).collect::<Result<_>>()?);
        let table = format!("{service}_migrations");
        migrator.dangerous_set_table_name(table.clone());
        migrator.set_ignore_missing(true);
        match &self.pools {
            Pools::Sqlite { writer, .. } => migrator.run(writer).await.map_err(not_migrated)?,
            Pools::Postgres(pool) => migrator.run(pool).await.map_err(not_migrated)?,
        }
        let applied: Vec<(i64, String)> =
            self.read().await?.rows(sql!("SELECT version, description FROM").name(&table)).await?;
        match applied.iter().find(|(version, name)| {
            !migrator.version_exists(*version) && !name.starts_with(ADDITIVE)
        }) {
            None => self.require_tables(service).await,
            Some((version, name)) => Err(Error::Conflict(format!(
                "a newer byleave has changed the {service} tables (migration {version}, {name}); \
                 run that version, or restore a backup from before it"
            ))),
        }
    }

    /// How many of a service's migrations are recorded, if it has its table of them.
    pub async fn migrations(&self, service: &str) -> Result<Option<i64>> {
        let (table, mut db) = (format!("{service}_migrations"), self.read().await?);
        let exists = match self.is_sqlite() {
            true => sql!("SELECT COUNT(*) FROM sqlite_master WHERE name = ?", &table),
            false => sql!("SELECT COUNT(to_regclass(?))", &table),
        };
        if db.number(exists).await? == 0 {
            return Ok(None);
        }
        db.number(sql!("SELECT COUNT(*) FROM").name(&table)).await.map(Some)
    }

    /// When a service's tables were made, which tells them from any that are made in their place.
    pub(super) async fn first_migrated(&self, service: &str) -> Result<Option<String>> {
        let select = match self.is_sqlite() {
            true => sql!("SELECT CAST(installed_on AS TEXT) FROM"),
            false => sql!("SELECT CAST(EXTRACT(EPOCH FROM installed_on) AS TEXT) FROM"),
        };
        let first = select.name(&format!("{service}_migrations")).push("WHERE version = 1", []);
        Ok(self.read().await?.texts(first).await?.pop())
    }
}
