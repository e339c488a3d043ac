//! What the journal keeps of a prompt or a reply. Pure.

use byleave_domain::{limits::clip, records};
use byleave_proto::v1::Event;
use byleave_tool_call::{MASK, secret_text};

use crate::settings::Settings;

const KEPT_CHARS: usize = 250_000;
/// Enough of a prompt to hold the whole of any secret that starts in its title.
const TITLE_SOURCE_CHARS: usize = 4000;

/// `text` without what looks like a secret.
pub fn masked(text: &str) -> String {
    secret_text::replace_in_prose(text, MASK)
}

/// The title that a first prompt gives its run.
pub fn title(prompt: &str) -> String {
    records::title(&masked(&clip(prompt.trim_start(), TITLE_SOURCE_CHARS)))
}

/// `event` with its prompt or reply, unless the settings keep none.
pub fn with_text(event: Event, text: &str, settings: &Settings) -> Event {
    match settings.keep_text {
        true => Event { text: masked(&clip(text.trim(), KEPT_CHARS)), ..event },
        false => event,
    }
}
