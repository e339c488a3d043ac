//! Colour, for terminals and people who want it.

use std::io::{self, IsTerminal};

use clap::builder::styling::{AnsiColor, Style};

/// An added line of a diff.
pub const ADDED: Style = AnsiColor::Green.on_default();
/// A removed line of a diff.
pub const REMOVED: Style = AnsiColor::Red.on_default();
/// The part of a command that needs approval.
pub const MARKED: Style = AnsiColor::Yellow.on_default().bold().underline();

/// `text`, which is already escaped, in `style`.
pub fn paint(style: Style, text: &str) -> String {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let wanted = !is_set("NO_COLOR") && (io::stdout().is_terminal() || is_set("CLICOLOR_FORCE"));
    if wanted { format!("{style}{text}{style:#}") } else { text.to_owned() }
}
