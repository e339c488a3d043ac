//! Commits the rows that arrive together in one statement, and so with one sync of the disk.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tonic::Status;

use super::{Db, Param, Sql, sql::check};
use crate::{Error, Result};

/// Each size of group is a statement that the connection keeps prepared.
const MOST_ROWS: usize = 96;

/// So many decisions fill about 3,000 pages of SQLite's log.
const CHECKPOINT_ROWS: usize = 1500;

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
    let (mut group, mut logged) = (Vec::new(), 0);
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
        logged += group.len();
        if logged >= CHECKPOINT_ROWS {
            logged = 0;
            tokio::spawn(db.clone().checkpoint());
        }
        for row in group.drain(..) {
            let _ = row.committed.send(all_new.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::try_join_all;

    use super::*;
    use crate::{db::testing, sql};

    #[tokio::test(flavor = "multi_thread")]
    async fn rows_that_come_during_checkpoints_are_all_kept_once() {
        let (db, _dir) = testing::sqlite().await.unwrap();
        db.execute(sql!("CREATE TABLE log (id BIGINT PRIMARY KEY)")).await.unwrap();
        let (log, rows) = (
            GroupCommit::start(db.clone(), "INSERT INTO log (id) VALUES"),
            3 * CHECKPOINT_ROWS as i64,
        );
        let new = try_join_all((0..rows).map(|id| log.insert(vec![id.into()]))).await.unwrap();
        assert!(!new.contains(&false) && !log.insert(vec![0_i64.into()]).await.unwrap());
        let count = db.read().await.unwrap().number(sql!("SELECT COUNT(*) FROM log")).await;
        assert_eq!(count.unwrap(), rows);
    }
}
