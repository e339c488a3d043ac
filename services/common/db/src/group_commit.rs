//! Commits the rows that arrive together in one statement, and so with one sync of the disk.

use tokio::sync::{mpsc, oneshot};
use tonic::Status;

use super::{Db, Param, Sql, sql::check};
use byleave_domain::{Error, Result};

/// Each size of group is a statement that the connection keeps prepared.
const MOST_ROWS: usize = 96;

/// While the database hangs, further rows are refused at once.
const MOST_WAITING: usize = 2048;

/// So many decisions fill about 3,000 pages of SQLite's log.
const CHECKPOINT_ROWS: usize = 1500;

struct Row {
    values: Vec<Param>,
    committed: oneshot::Sender<Result<bool, Status>>,
}

/// Inserts rows into one table.
pub struct GroupCommit(mpsc::Sender<Row>);

impl GroupCommit {
    /// `insert` is `INSERT INTO table (columns) VALUES`.
    pub fn start(db: Db, insert: &'static str) -> Self {
        let (sender, receiver) = mpsc::channel(MOST_WAITING);
        tokio::spawn(commit_groups(db, insert, receiver));
        Self(sender)
    }

    /// Returns once the table has a row with this key. False if it may be an earlier one.
    pub async fn insert(&self, values: Vec<Param>) -> Result<bool> {
        // One bad row would fail its whole group.
        check(&values)?;
        let (committed, result) = oneshot::channel();
        self.0.try_send(Row { values, committed }).map_err(|_| Error::Overloaded)?;
        Ok(result.await.map_err(|_| Error::Internal("the writer has ended".into()))??)
    }
}

async fn commit_groups(db: Db, insert: &'static str, mut waiting: mpsc::Receiver<Row>) {
    let (mut group, mut logged) = (Vec::new(), 0);
    while waiting.recv_many(&mut group, MOST_ROWS).await > 0 {
        // Skip rows whose caller has given up, since it has already reported a failure.
        group.retain(|row| !row.committed.is_closed());
        if group.is_empty() {
            continue;
        }
        let mut statement = Sql::default();
        for (index, row) in group.iter_mut().enumerate() {
            statement = statement
                .push(if index == 0 { insert } else { "," }, [])
                .list(std::mem::take(&mut row.values));
        }
        let inserted = db.execute(statement.push("ON CONFLICT DO NOTHING", [])).await;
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
    use futures::{FutureExt, future::try_join_all};

    use super::*;
    use crate::{sql, testing};

    #[tokio::test(flavor = "multi_thread")]
    async fn rows_that_come_during_checkpoints_are_all_kept_once() {
        let (db, _dir) = testing::sqlite().await.unwrap();
        db.execute(sql!("CREATE TABLE log (id BIGINT PRIMARY KEY)")).await.unwrap();
        let (log, rows) = (
            GroupCommit::start(db.clone(), "INSERT INTO log (id) VALUES"),
            3 * CHECKPOINT_ROWS as i64,
        );
        for ids in Vec::from_iter(0..rows).chunks(MOST_WAITING) {
            let new = try_join_all(ids.iter().map(|&id| log.insert(vec![id.into()]))).await;
            assert!(!new.unwrap().contains(&false));
        }
        assert!(!log.insert(vec![0_i64.into()]).await.unwrap());
        let count = db.read().await.unwrap().number(sql!("SELECT COUNT(*) FROM log")).await;
        assert_eq!(count.unwrap(), rows);
    }

    #[tokio::test]
    async fn a_full_queue_refuses_and_abandoned_rows_are_never_written() {
        let (db, _dir) = testing::sqlite().await.unwrap();
        db.execute(sql!("CREATE TABLE log (id BIGINT PRIMARY KEY)")).await.unwrap();
        let log = GroupCommit::start(db.clone(), "INSERT INTO log (id) VALUES");
        // The writer shares this thread, so it takes nothing until the test waits.
        for id in 0..MOST_WAITING as i64 {
            assert!(log.insert(vec![id.into()]).now_or_never().is_none());
        }
        let refused = log.insert(vec![(-1_i64).into()]).now_or_never();
        assert!(matches!(refused, Some(Err(Error::Overloaded))));
        while log.insert(vec![(-2_i64).into()]).await.is_err() {
            tokio::task::yield_now().await;
        }
        let count = db.read().await.unwrap().number(sql!("SELECT COUNT(*) FROM log")).await;
        assert_eq!(count.unwrap(), 1);
    }
}
