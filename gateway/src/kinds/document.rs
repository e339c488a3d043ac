//! The file that a question is about. It travels with the gate, so that a phone can show it.

use std::path::Path;

use byleave_domain::limits;
use byleave_domain::prelude::*;
use byleave_proto::v1::{Gate, NeedFacts};

use super::{BlockContext, Plan, Refusal, present};

const NOT_A_DOCUMENT: &str = "only a .md or .txt file inside the run's directory is read";
const UNREAD: &str = "it is missing, over 1 MiB, not text, or a link to some other kind of file";

/// Plans `gate` with the text of `file`. One that cannot be shown is named, with the cause.
pub async fn attach(
    context: BlockContext<'_>,
    mut gate: Gate,
    file: Option<String>,
) -> Result<Plan, Refusal> {
    gate.file = present(file).unwrap_or_default();
    if gate.file.len() > limits::PATH_BYTES {
        return Err(Refusal::Malformed("its `file` is too long for a path".into()));
    }
    let BlockContext { disk, run, facts, .. } = context;
    let path = Path::new(&run.dir).join(&gate.file);
    if is_document(&path, &run.dir) {
        let path = path.to_string_lossy().into_owned();
        let facts = match facts.filter(|_| !disk.reads(run.machine_id())) {
            Some(sent) => sent,
            None => {
                let need = NeedFacts { files: vec![path.clone()], ..NeedFacts::default() };
                match disk.learn(run.machine_id(), need, Default::default()).await? {
                    Ok(read) => read,
                    Err(need) => return Ok(Plan::NeedFacts(need)),
                }
            }
        };
        let found = facts.files.into_iter().find(|fact| fact.path == path);
        let found = found.filter(|fact| is_document(Path::new(&fact.resolved), &run.dir));
        match found {
            Some(fact) if fact.text.trim().is_empty() => gate.file_problem = "it is empty".into(),
            Some(fact) => gate.document = fact.text,
            None => gate.file_problem = UNREAD.into(),
        }
    } else if !gate.file.is_empty() {
        gate.file_problem = NOT_A_DOCUMENT.into();
    }
    Ok(Plan::recommending(gate))
}

/// No rule is evaluated for this read, so it is kept to prose inside the run's own directory.
fn is_document(path: &Path, run_dir: &str) -> bool {
    let is_prose = |extension: &std::ffi::OsStr| {
        ["md", "markdown", "txt"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    };
    let climbs = path.iter().any(|name| name == "..");
    !run_dir.is_empty()
        && path.starts_with(run_dir)
        && !climbs
        && path.extension().is_some_and(is_prose)
}
