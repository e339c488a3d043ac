//! Readers and writers that race, on both databases.

use byleave_domain::Caller;
use byleave_proto::v1::AuditKind;

use super::{AuditRecord, Trail};
use crate::{Db, sql, testing};

crate::on_both_databases!(a_backlog_comes_in_order_and_a_rollback_leaves_nothing);

async fn with_tables(db: Db) -> Db {
    let table = "CREATE TABLE gate_audit
        (id TEXT PRIMARY KEY, position BIGINT, audit_number BIGINT, words TEXT, body BYTEA)";
    let counter = "CREATE TABLE gate_audit_revision AS SELECT CAST(0 AS BIGINT) AS revision";
    for create in [table, counter] {
        db.execute(sql!(create)).await.unwrap();
    }
    db
}

fn record(target: &str) -> AuditRecord {
    AuditRecord::new(&Caller::system(), AuditKind::DataPruned, target)
}

/// The targets of all entries after `cursor`, which moves on.
async fn read(db: &Db, cursor: &mut i64) -> Vec<String> {
    let mut targets = Vec::new();
    loop {
        let page = db.changes_after(Trail::Gate, *cursor).await.unwrap();
        *cursor = page.numbers.last().copied().unwrap_or(*cursor);
        targets.extend(page.entries.into_iter().map(|entry| entry.target));
        if !page.more {
            return targets;
        }
    }
}

async fn a_backlog_comes_in_order_and_a_rollback_leaves_nothing(db: Db) {
    let (db, names) = (with_tables(db).await, Vec::from_iter((0..600).map(|it| it.to_string())));
    let mut tx = db.write().await.unwrap();
    for name in names.iter().chain(&names) {
        tx.audit(Trail::Gate, record(name).once("")).await.unwrap();
    }
    tx.commit().await.unwrap();
    db.write().await.unwrap().audit(Trail::Gate, record("rolled back")).await.unwrap();
    let (mut one, mut other) = (0, 0);
    let both = tokio::join!(read(&db, &mut one), read(&db, &mut other));
    assert_eq!(both, (names.clone(), names));

    // As after a restore from an older backup.
    db.execute(sql!("DELETE FROM gate_audit")).await.unwrap();
    db.execute(sql!("UPDATE gate_audit_revision SET revision = 0")).await.unwrap();
    db.execute(record("restored").insert_into(Trail::Gate)).await.unwrap();
    assert_eq!(read(&db, &mut one).await, ["restored"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run tests/full.sh"]
async fn a_commit_that_is_overtaken_is_not_skipped_and_holds_nobody_up() {
    let (db, mut cursor) = (with_tables(testing::postgres().await.unwrap()).await, 0);
    let mut slow = db.write().await.unwrap();
    slow.audit(Trail::Gate, record("slow")).await.unwrap();
    db.execute(record("quick").insert_into(Trail::Gate)).await.unwrap();
    assert_eq!(read(&db, &mut cursor).await, ["quick"]);
    slow.commit().await.unwrap();
    assert_eq!(read(&db, &mut cursor).await, ["slow"]);
    assert!(read(&db, &mut cursor).await.is_empty());
}
