//! The files of runs' changes, which are kept for as long as evidence.

use prost::Message;

use byleave_db::{AuditRecord, Db, PAGE_BYTES, Trail, page_size, sql};
use byleave_domain::{
    Caller, CanAct, CanSee, Error, Permit, Result,
    time::{self, Micros},
};
use byleave_proto::v1::{ChangedFile, ListChangedFilesRequest, Run, StoreChangedFilesRequest};

/// One deletion stays within the disk's reserve.
const AT_ONCE: u32 = 100;

pub async fn store(
    db: &Db,
    run: &Permit<CanAct, Run>,
    request: StoreChangedFilesRequest,
) -> Result<()> {
    let (mut tx, now, id) = (db.write().await?, time::now(), &request.change_id);
    if request.replaces {
        let delete = "DELETE FROM session_changed_files WHERE run_id = ? AND change_id <> ?";
        tx.execute(sql!(delete, &run.id, id)).await?;
    }
    for (mut file, position) in request.files.into_iter().zip(u64::from(request.skip)..) {
        let patch = std::mem::take(&mut file.patch).into_bytes();
        let insert = sql!(
            "INSERT INTO session_changed_files
             (run_id, change_id, position, recorded_at, patch_bytes, summary, patch)
             VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            &run.id,
            id,
            position,
            now,
            patch.len() as u64,
            file.encode_to_vec(),
            patch,
        );
        tx.execute(insert).await?;
    }
    tx.commit().await
}

pub async fn list(
    db: &Db,
    run: &Permit<CanSee, Run>,
    request: &ListChangedFilesRequest,
) -> Result<Vec<ChangedFile>> {
    let page = |columns: &'static str, count: u32| {
        sql!(columns).push(
            "FROM session_changed_files WHERE run_id = ? AND change_id = ? AND position >= ?
             ORDER BY position LIMIT ?",
            [(&run.id).into(), (&request.change_id).into(), request.skip.into(), count.into()],
        )
    };
    let count = page_size(request.page_size);
    let mut db = db.read().await?;
    let rows: Vec<(i64, Vec<u8>)> = db.rows(page("SELECT patch_bytes, summary", count)).await?;
    let (mut files, mut bytes) = (Vec::new(), 0);
    for (patch_bytes, summary) in rows {
        bytes +=
            summary.len() as u64 + patch_bytes.unsigned_abs() * u64::from(request.with_patches);
        if bytes > PAGE_BYTES as u64 && !files.is_empty() {
            break;
        }
        files.push(ChangedFile::decode(summary.as_slice()).map_err(Error::internal)?);
    }
    if request.with_patches {
        let select = page("SELECT position, patch", files.len().try_into().unwrap_or(count));
        let patches: Vec<(i64, Vec<u8>)> = db.rows(select).await?;
        files.truncate(patches.len());
        for (file, (_, patch)) in files.iter_mut().zip(patches) {
            file.patch = String::from_utf8_lossy(&patch).into_owned();
        }
    }
    Ok(files)
}

/// Deletes some files from before `moment`, the last of a change first, and says how many.
pub async fn forget(db: &Db, by: &Caller, moment: Micros) -> Result<u64> {
    let any =
        sql!("SELECT run_id FROM session_changed_files WHERE recorded_at < ? LIMIT 1", moment);
    if db.read().await?.texts(any).await?.is_empty() {
        return Ok(0);
    }
    let delete = sql!(
        "DELETE FROM session_changed_files WHERE (run_id, change_id, position) IN
         (SELECT run_id, change_id, position FROM session_changed_files WHERE recorded_at < ?
          ORDER BY position DESC LIMIT ?)",
        moment,
        AT_ONCE,
    );
    db.purge([AuditRecord::pruned(by, "changed-files", moment).insert_into(Trail::Session), delete])
        .await
}
