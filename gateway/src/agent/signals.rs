//! The blocks that ask nothing: a view, the run's name, and "ready for merge". Pure.

use byleave_domain::limits;
use byleave_proto::v1::{ReadyForMerge, Run, SessionName, View, event::Body};

use super::{
    blocks::{Block, READY},
    texts::masked,
};

const VIEW: &str = "show-markdown";
const VIEW_BYTES: usize = 256 << 10;
const VIEWS: usize = 50;
const SLUG_CHARS: usize = 60;

/// What a message's signals add to the journal of `run`.
pub fn events(blocks: &[Block], run: &Run) -> Vec<Body> {
    let tagged = |tag| blocks.iter().filter(move |block| block.tag == tag);
    let views = tagged(VIEW).take(VIEWS).filter(|block| block.body.len() <= VIEW_BYTES);
    let mut events: Vec<_> =
        views.filter_map(|block| view(&masked(&block.body))).map(Body::View).collect();
    let name = tagged("set-session-name")
        .map(|block| slug(masked(&block.body).trim().lines().next().unwrap_or_default()))
        .rfind(|name| !name.is_empty());
    events.extend(
        name.filter(|name| *name != run.name).map(|name| Body::SessionName(SessionName { name })),
    );
    if !run.ready_for_merge && is_ready(blocks) {
        events.push(Body::ReadyForMerge(ReadyForMerge {}));
    }
    events
}

/// Whether the agent says that its work is complete.
pub fn is_ready(blocks: &[Block]) -> bool {
    blocks.iter().any(|block| block.tag == READY)
}

/// The message for the agent about views that [`events`] leaves out.
pub fn refusal(blocks: &[Block]) -> Option<String> {
    let views = || blocks.iter().filter(|block| block.tag == VIEW);
    (views().count() > VIEWS || views().any(|block| block.body.len() > VIEW_BYTES)).then(|| {
        format!(
            "Not every `{VIEW}` block was shown: a message may have {VIEWS} of them, of \
             {VIEW_BYTES} bytes each."
        )
    })
}

fn view(body: &str) -> Option<View> {
    let body = Some(body.trim()).filter(|body| !body.is_empty())?;
    let (title, markdown) = match body.strip_prefix("# ") {
        Some(titled) => titled.split_once('\n').unwrap_or((titled, "")),
        None => ("Note", body),
    };
    let id = Some(slug(title)).filter(|id| !id.is_empty()).unwrap_or_else(|| "view".to_owned());
    let title = limits::clip(title.trim(), 200).into_owned();
    Some(View { id, title, markdown: markdown.trim_start_matches('\n').to_owned() })
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String =
        words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(SLUG_CHARS).collect();
    slug.trim_end_matches('-').to_owned()
}
