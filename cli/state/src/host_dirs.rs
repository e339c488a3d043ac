//! The hosts' config directories that byleave has written to, so that it can leave them all,
//! whatever the settings and the environment say by then.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use byleave_hosts::Host;

use crate::Home;

/// One JSON array of a host's name and a directory on each line.
const LIST: &str = "host-dirs";

/// Adds a directory of `host`, before anything is written there.
pub fn record(home: &Home, host: &dyn Host, dir: &Path) -> Result<()> {
    let dir = std::path::absolute(dir)?;
    if !recorded(home, host).contains(&dir) {
        let line = serde_json::to_string(&(host.name(), dir.to_string_lossy()))? + "\n";
        home.append(LIST)?.write_all(line.as_bytes())?;
    }
    Ok(())
}

/// The recorded directories of `host`.
pub fn recorded(home: &Home, host: &dyn Host) -> Vec<PathBuf> {
    let list = home.read(LIST).ok().flatten().unwrap_or_default();
    let entries = list.lines().flat_map(serde_json::from_str::<(String, PathBuf)>);
    entries.filter(|(name, _)| name == host.name()).map(|(_, dir)| dir).collect()
}
