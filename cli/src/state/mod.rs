//! What byleave keeps on this machine: the state directory and the settings in it.

pub mod fields;
mod home;
pub mod launch;
mod replace;
mod settings;

pub use home::{Home, LocalToken, file};
pub use replace::replace_file;
pub use settings::{Settings, expand_home, parse_toml};

/// An environment variable, where an empty one counts as unset.
pub fn env(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
