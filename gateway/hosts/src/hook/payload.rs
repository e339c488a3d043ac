//! Payloads that are not quite JSON. JavaScript writes half of a cut emoji as a lone surrogate.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{DecodeError, EventKind, HostEvent};
use crate::{Host, shared};

impl HostEvent {
    /// [`Host::decode`], with U+FFFD for what is not Unicode. A tool call is never repaired, since
    /// the call that is evaluated must be the call that runs.
    pub fn read(host: &dyn Host, payload: &[u8]) -> Result<Self, DecodeError> {
        if byleave_tool_call::has_too_many_values(payload) {
            return Err(DecodeError::TooManyValues);
        }
        host.decode(payload).or_else(|error| {
            match host.decode(repaired(payload).ok_or(error)?.as_bytes())? {
                Self { kind: EventKind::ToolCall(_), .. } => Err(DecodeError::NotUnicode),
                event => Ok(event),
            }
        })
    }

    /// Whether a payload that cannot be read as a whole may be a tool call. A deny in reply to any
    /// other event would drop a prompt or repeat a turn.
    pub fn may_be_tool_call(host: &dyn Host, payload: &[u8]) -> bool {
        /// The fields in which hosts name an event.
        #[derive(Deserialize)]
        struct Name {
            hook_event_name: Option<String>,
            r#type: Option<String>,
        }
        let Ok(name) = shared::parse::<Name>(payload) else { return true };
        let bare =
            json!({"hook_event_name": name.hook_event_name, "type": name.r#type, "session_id": ""});
        let event = host.decode(bare.to_string().as_bytes()).map(|event| event.kind);
        matches!(event, Err(_) | Ok(EventKind::ToolCall(_) | EventKind::Other))
    }
}

/// One line of a transcript.
pub fn transcript_row(line: &[u8]) -> Option<Value> {
    serde_json::from_slice(line).ok().or_else(|| serde_json::from_str(&repaired(line)?).ok())
}

/// `json` with U+FFFD for bad bytes and for escapes of lone surrogates, if it has any.
fn repaired(json: &[u8]) -> Option<String> {
    /// The code unit that an escape at the start of `text` stands for, and what follows it.
    fn unit(text: &str) -> Option<(u16, &str)> {
        let (digits, rest) = text.strip_prefix("\\u")?.split_at_checked(4)?;
        Some((u16::from_str_radix(digits, 16).ok()?, rest))
    }
    let text = String::from_utf8_lossy(json);
    let (mut mended, mut rest) = (String::with_capacity(text.len()), &*text);
    while let Some((plain, escape)) = rest.find('\\').map(|at| rest.split_at(at)) {
        mended.push_str(plain);
        let kept = match unit(escape).map(|(first, after)| (first, unit(after))) {
            Some((0xd800..=0xdbff, Some((0xdc00..=0xdfff, _)))) => 12,
            Some((0xd800..=0xdfff, _)) => {
                mended.push_str("\\ufffd");
                rest = escape.get(6..)?;
                continue;
            }
            _ => 2,
        };
        let (escape, after) = escape.split_at_checked(kept)?;
        mended.push_str(escape);
        rest = after;
    }
    mended.push_str(rest);
    (mended.as_bytes() != json).then_some(mended)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_broken_is_replaced() {
        let mended =
            repaired(br#""\ud83d \ud83d\ude00 \ude00\ud83d\u0041 \\ud83d \uD83D""#).unwrap();
        let expected = "\u{fffd} 😀 \u{fffd}\u{fffd}A \\ud83d \u{fffd}";
        assert_eq!(serde_json::from_str::<String>(&mended).unwrap(), expected);
        assert_eq!(repaired(b"\"a\xffb\"").unwrap(), "\"a\u{fffd}b\"");
        assert_eq!(repaired(br#""\ud83d\ude00 \\ud83d""#), None);
    }
}
