//! The limits on what starts a session.

use byleave_domain::{Error, Result, limits};
use byleave_proto::v1::{Install, StartSessionRequest};

/// A run is read on every tool call, so what a caller can put into it stays small.
pub fn check(request: &StartSessionRequest) -> Result<()> {
    const STAGES: usize = 100;
    const ACCOUNTS: usize = 100;
    let placements = [request.topic, !request.project.is_empty(), !request.run_id.is_empty()];
    if placements.into_iter().filter(|given| *given).count() > 1 {
        return Err(Error::Invalid("give only one of `topic`, `project` and `run_id`".into()));
    }
    if request.adapters.len() > STAGES {
        return Err(Error::Limit { name: "a run's stages", limit: STAGES });
    }
    let adapters = || request.adapter.iter().chain(request.adapters.values());
    let machine = || request.machine.iter();
    let accounts = || machine().flat_map(|machine| &machine.accounts);
    if accounts().count() > ACCOUNTS {
        return Err(Error::Limit { name: "a machine's accounts", limit: ACCOUNTS });
    }
    let mut names = [&request.stage, &request.host, &request.host_session_id]
        .into_iter()
        .chain(request.adapters.keys())
        .chain(adapters().flat_map(|adapter| [&adapter.name, &adapter.model]))
        .chain(accounts().map(|account| &account.host))
        .chain(request.process.iter().flat_map(|it| [&it.boot_id, &it.pid_namespace]))
        .chain(machine().map(|machine| &machine.id));
    names.try_for_each(|name| limits::check("the bytes in a name", name, limits::NAME_BYTES))?;
    std::iter::once(&request.cwd)
        .chain(adapters().map(|adapter| &adapter.binary))
        .chain(request.declared.iter().chain(&request.observed).flat_map(texts))
        .chain(machine().flat_map(|machine| [&machine.home, &machine.state_dir]))
        .chain(accounts().map(|account| &account.path))
        .try_for_each(|path| limits::check("the bytes in a path", path, limits::PATH_BYTES))
}

/// The text fields of `install`.
pub fn texts(install: &Install) -> [&String; 3] {
    [&install.executable, &install.config_dir, &install.account]
}
