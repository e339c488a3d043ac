//! What byleave keeps on this machine: the state directory and the settings in it.

pub mod adapters;
pub mod fields;
mod home;
pub mod host_dirs;
mod last_good;
pub mod launch;
pub mod local_disk;
pub mod pause;
mod replace;
mod settings;
pub mod transcripts;

pub use home::{Home, TokenFile, file};
pub use replace::replace_file;
pub use settings::{Authorizers, SandboxMode, Settings, expand_home, parse_toml};

/// An environment variable, where an empty one counts as unset.
pub fn env(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// A secret from the environment, which must be too long to guess.
pub fn secret(name: &str) -> anyhow::Result<Option<String>> {
    let secret = env(name).map(|secret| secret.trim().to_owned());
    anyhow::ensure!(
        secret.as_ref().is_none_or(|secret| secret.len() >= 32),
        "{name} is too short; make one with `openssl rand -hex 32`"
    );
    Ok(secret)
}

/// Makes the files that this process goes on to create private, SQLite's own among them.
pub fn keep_private() {
    rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
}
