//! Commits the rows that arrive together in one statement, and so with one sync of the disk.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tonic::Status;

use super::{Db, Param, Sql, sql::check};
use crate::{Error, Result};

/// Each size of group is a statement that the connection keeps prepared.
const MOST_ROWS: usize = 96;

/// A connection that hangs must not hold up every later row.
const TIMEOUT: Duration = Duration::from_secs(10);

struct Row {
    values: Vec<Param>,
    committed: oneshot::Sender<Result<bool, Status>>,
}

/// The way into one table.
pub struct GroupCommit(mpsc::UnboundedSender<Row>);

impl GroupCommit {
    /// `insert` is `INSERT INTO table (columns) VALUES`.
    pub fn start(db: Db, insert: &'static str) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        tokio::spawn(commit_groups(db, insert, receiver));
        Self(sender)
    }

    /// Returns once the table has a row with this key. False if it may be an earlier one.
    pub async fn insert(&self, values: Vec<Param>) -> Result<bool> {
        // One bad row would fail its whole group.
        check(&values)?;
        let (committed, result) = oneshot::channel();
        let _ = self.0.send(Row { values, committed });
        Ok(result.await.map_err(|_| Error::Internal("the writer has ended".into()))??)
    }
}

async fn commit_groups(db: Db, insert: &'static str, mut waiting: mpsc::UnboundedReceiver<Row>) {
    let mut group = Vec::new();
    while waiting.recv_many(&mut group, MOST_ROWS).await > 0 {
        let mut statement = Sql::default();
        for (index, row) in group.iter_mut().enumerate() {
            statement = statement
                .push(if index == 0 { insert } else { "," }, [])
                .list(std::mem::take(&mut row.values));
        }
        let inserted =
            tokio::time::timeout(TIMEOUT, db.execute(statement.push("ON CONFLICT DO NOTHING", [])))
                .await;
        let inserted = inserted.unwrap_or_else(|_| Err(sqlx::Error::PoolTimedOut.into()));
        let all_new = inserted.map(|rows| rows == group.len() as u64).map_err(Status::from);
        for row in group.drain(..) {
            let _ = row.committed.send(all_new.clone());
        }
    }
}
