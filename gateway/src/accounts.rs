//! A project can require that its work is paid for by certain accounts.

use byleave_domain::prelude::*;
use byleave_domain::{Error, Result};
use byleave_proto::v1::Run;

/// Refuses `account`, by name, unless `required` is empty or has it.
pub fn check(project_id: &str, required: &[String], account: &str) -> Result<()> {
    if required.is_empty() || required.iter().any(|name| name == account) {
        return Ok(());
    }
    let used = if account.is_empty() {
        "the host's default account".into()
    } else {
        format!("{account:?}")
    };
    let required: Vec<_> = required.iter().map(|name| format!("{name:?}")).collect();
    Err(Error::Conflict(format!(
        "project {project_id} requires the account {}, and this session runs under {used}; start one under that account",
        required.join(" or "),
    )))
}

/// The same, for each session that is at work in `run`.
pub fn check_run(project_id: &str, required: &[String], run: &Run) -> Result<()> {
    run.running_sessions().try_for_each(|session| check(project_id, required, session.account()))
}
