//! Colour, for terminals and people who want it.

use std::io::{self, IsTerminal};

use clap::builder::styling::{AnsiColor, Style};

use crate::state;

pub const ADDED: Style = AnsiColor::Green.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const MARKED: Style = AnsiColor::Yellow.on_default().bold().underline();

/// `text`, which is already escaped, in `style`.
pub fn paint(style: Style, text: &str) -> String {
    let wanted = state::env("NO_COLOR").is_none()
        && (io::stdout().is_terminal() || state::env("CLICOLOR_FORCE").is_some());
    if wanted { format!("{style}{text}{style:#}") } else { text.to_owned() }
}
