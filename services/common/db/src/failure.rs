//! Turns the driver's errors into byleave's.

use byleave_domain::{Error, error::DatabaseFailure};
use sqlx::migrate::MigrateError;

/// SQLite's "corrupt" and "not a database"; PostgreSQL's "no such database" and "no such table".
const LOSS_CODES: [&str; 4] = ["11", "26", "3D000", "42P01"];

pub(crate) fn failed(error: sqlx::Error) -> Error {
    let said = error.as_database_error();
    let loss = said.filter(|said| said.code().is_some_and(|code| LOSS_CODES.contains(&&*code)));
    let loss = loss.map(|said| said.message().to_owned());
    Error::Database(DatabaseFailure { message: error.to_string(), loss })
}

pub(crate) fn not_migrated(error: MigrateError) -> Error {
    match error {
        MigrateError::Execute(error) => failed(error),
        other => Error::Migration(other.to_string()),
    }
}
