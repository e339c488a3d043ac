//! pi-permission-system's files, which are policies already.

pub(super) mod format;

use jsonc_parser::ast;
use jsonc_parser::cst::CstRootNode;
use serde_json::{Map, Value};

use crate::import::draft::{Draft, FALLBACK, Rule};
use crate::import::front_matter::FrontMatter;
use crate::import::{Conversion, Error, Loss, Note};
use byleave_policy::syntax::json::{self, Field};
use byleave_policy::{Action, PolicyFile};

#[derive(Debug, Clone)]
struct Config {
    /// The file as it came, less the keys that a policy does not have.
    pub text: String,
    pub file: PolicyFile,
    pub notes: Vec<Note>,
}

impl Config {
    /// `is_pis` says that the file is known to be pi's, even if it has no `permission`.
    pub fn read(text: &str, is_pis: bool) -> Result<Self, Error> {
        let (mut text, mut notes) = (text.to_owned(), Vec::new());
        let error = match PolicyFile::parse(text.as_bytes()) {
            Ok(file) => return Ok(Self { text, file, notes }),
            Err(error) => error,
        };
        let strays = json::read(text.as_bytes(), |top| {
            let members = top.members()?;
            let is_pis = is_pis || members.iter().any(|field| field.key == "permission");
            let strays = members.into_iter().filter(|field| is_pis && is_stray(*field));
            Ok(strays.map(|field| field.key.to_owned()).collect::<Vec<_>>())
        })?;
        let root = CstRootNode::parse(text.trim_start_matches('\u{feff}'), &json::OPTIONS);
        let Some(root) = root.ok().filter(|_| !strays.is_empty()) else { return Err(error.into()) };
        for key in strays {
            while let Some(property) = root.object_value().and_then(|object| object.get(&key)) {
                property.remove();
            }
            notes.push(Loss::LeftOut("byleave has no such setting").note(key));
        }
        text = root.to_string();
        Ok(Self { file: PolicyFile::parse(text.as_bytes())?, text, notes })
    }

    /// An agent's rules, if it has any. A bad entry refuses the file, where pi would drop it.
    pub fn of_agent(front: &FrontMatter) -> Result<Option<Self>, Error> {
        const KEYS: &[&str] = &["permission"];
        let Some(json) = front.to_json(KEYS)? else { return Ok(None) };
        let file = PolicyFile::parse(json.as_bytes()).map_err(|error| front.locate(KEYS, error))?;
        let text = serde_json::from_str(&json).map_or(json, |value: Value| format!("{value:#}\n"));
        Ok(Some(Self { text, file, notes: Vec::new() }))
    }

    /// The keys beside `permission` that can stay when other hosts' rules join these.
    pub fn settings(&self) -> Map<String, Value> {
        let text = self.text.trim_start_matches('\u{feff}');
        let mut settings: Map<_, _> =
            jsonc_parser::parse_to_serde_value(text, &json::OPTIONS).unwrap_or_default();
        settings.retain(|key, _| key != "permission" && key != "yoloMode");
        settings
    }
}

/// A setting of a later pi or of a fork. One that is nearly a known key, or holds what looks like
/// a rule, is not: dropping it could lose a deny.
fn is_stray(field: Field) -> bool {
    let probe = Value::from_iter([(field.key, Value::Null)]).to_string();
    let is_unknown = PolicyFile::parse(probe.as_bytes())
        .is_err_and(|error| error.message.starts_with("unknown key"));
    let rule_keys = ["permission", "yoloMode", "shellTools", "commandEffects"];
    let is_misspelt = rule_keys
        .iter()
        .any(|key| strsim::osa_distance(&key.to_lowercase(), &field.key.to_lowercase()) <= 2);
    is_unknown && !is_misspelt && !restricts(field.key) && !holds_a_rule(field.value)
}

fn restricts(word: &str) -> bool {
    matches!(word, "deny" | "ask")
}

fn holds_a_rule(value: &ast::Value) -> bool {
    match value {
        ast::Value::StringLit(text) => restricts(&text.value),
        ast::Value::Array(items) => items.elements.iter().any(holds_a_rule),
        ast::Value::Object(object) => (object.properties.iter())
            .any(|property| restricts(property.name.as_str()) || holds_a_rule(&property.value)),
        _ => false,
    }
}

/// The rules of a file that shares its scope with other hosts' files.
fn convert(own: &[&Config], is_default: bool) -> Conversion {
    let mut conversion = Conversion::default();
    for config in own {
        conversion.rules.append(&Draft::of_policy(&config.file));
        conversion.notes.extend(config.notes.iter().cloned());
        if config.file.yolo == Some(true) {
            conversion.note("yoloMode", Err(Loss::LeftOut("it would lift the other hosts' asks")));
        }
    }
    if is_default {
        let fallback = conversion.rules.fallback().unwrap_or(Action::Ask);
        conversion.defaults.push(FALLBACK, Rule::new("*", fallback));
        conversion.rules.set(FALLBACK, Vec::new());
    }
    conversion
}
