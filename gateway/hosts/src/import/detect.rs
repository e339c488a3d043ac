//! Whose file it is. Several hosts' formats look alike and mean different things, so a file that
//! could be either is refused.

use std::fmt;

use super::Error;
use byleave_policy::syntax::json::{self, Field};

/// An agent CLI whose rules can be imported.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Host {
    /// pi-permission-system, whose format is also byleave's.
    Pi,
    /// Claude Code.
    ClaudeCode,
    /// OpenCode.
    OpenCode,
    /// Codex.
    Codex,
    /// Gemini CLI.
    GeminiCli,
}

impl Host {
    /// Every host.
    pub const ALL: [Self; 5] =
        [Self::Pi, Self::ClaudeCode, Self::OpenCode, Self::Codex, Self::GeminiCli];

    /// Its name on the command line.
    pub fn id(self) -> &'static str {
        match self {
            Self::Pi => "pi",
            Self::ClaudeCode => "claude-code",
            Self::OpenCode => "opencode",
            Self::Codex => "codex",
            Self::GeminiCli => "gemini-cli",
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Pi => "pi",
            Self::ClaudeCode => "Claude Code",
            Self::OpenCode => "OpenCode",
            Self::Codex => "Codex",
            Self::GeminiCli => "Gemini CLI",
        })
    }
}

const OPENCODE_KEYS: &str = "agent mode tools provider plugin mcp model small_model default_agent \
    instructions autoupdate share formatter lsp theme keybinds";
const OPENCODE_SURFACES: &str =
    "webfetch websearch codesearch glob list todowrite todoread doom_loop lsp question";
const PI_KEYS: &str = "yoloMode shellTools commandEffects piInfrastructureReadPaths debugLog \
    permissionReviewLog authorizerChain promptTimeoutMs";
const PI_SURFACES: &str = "path path_read path_write external_directory_read \
    external_directory_write secrets find ls mcp web_fetch web_search todo";
const EITHER: &str = "it could be pi's or OpenCode's, which read the same rules differently";

/// The host that a file's name or directory stands for.
pub(super) fn by_path(path: &str) -> Option<Host> {
    let mut upwards = path.rsplit('/');
    let name = upwards.next().unwrap_or_default();
    if name.ends_with(".rules") {
        return Some(Host::Codex);
    } else if matches!(name, "opencode.json" | "opencode.jsonc") {
        return Some(Host::OpenCode);
    }
    // Further up, the name is more likely that of a project.
    let mut directories = upwards.skip_while(|directory| {
        matches!(*directory, "agent" | "agents" | "mode" | "modes" | "rules" | "policies")
    });
    let (directory, above) = (directories.next()?, directories.next());
    match directory.split(['-', '_']).next()? {
        _ if directory == "pi-permission-system" => Some(Host::Pi),
        _ if directory == "opencode" && matches!(above, Some(".config" | "etc")) => {
            Some(Host::OpenCode)
        }
        ".pi" => Some(Host::Pi),
        ".claude" => Some(Host::ClaudeCode),
        ".opencode" => Some(Host::OpenCode),
        ".codex" => Some(Host::Codex),
        ".gemini" => Some(Host::GeminiCli),
        _ => None,
    }
}

/// The host whose format `text` is in. `placed` is the one that its path stands for.
pub(super) fn host(text: &str, path: &str, placed: Option<Host>) -> Result<Host, Error> {
    let has_line =
        |start: &str| text.lines().any(|line| line.replace([' ', '\t'], "").starts_with(start));
    let is_json = text.trim_start().starts_with(['{', '/']);
    if !is_json && (has_line("prefix_rule(") || has_line("network_rule(")) {
        return Ok(Host::Codex);
    } else if !is_json && has_line("[[rule]]") {
        return Ok(Host::GeminiCli);
    }
    let (keys, surfaces, schema) = match (json::read(text.as_bytes(), outline), placed) {
        (Ok(outline), _) => outline,
        (Err(_), Some(placed)) => return Ok(placed),
        (Err(_), None) if path.ends_with(".toml") => return Ok(Host::GeminiCli),
        (Err(error), None) => return Err(error.into()),
    };
    let has_key = |names: &str| names.split(' ').any(|name| keys.iter().any(|key| key == name));
    let action = |name: &str| surfaces.iter().find(|(key, _)| key == name).map(|(_, is)| &**is);
    let has_surface = |names: &str| names.split(' ').any(|name| action(name).is_some());
    let is_pis = has_key(PI_KEYS) || has_surface(PI_SURFACES);
    // OpenCode's `edit` also covers `write`, which pi would leave to the fallback.
    let leaves_writes_open = action("*") == Some("allow")
        && action("edit").is_some_and(|action| action != "allow")
        && action("write").is_none();
    match placed {
        _ if schema.contains("opencode.ai") => Ok(Host::OpenCode),
        Some(Host::OpenCode) => Ok(Host::OpenCode),
        _ if path.contains("/.cursor/") => Err(Error::Unsupported("Cursor's rules are not read")),
        None | Some(Host::ClaudeCode) if has_key("permissions") => Ok(Host::ClaudeCode),
        Some(placed) => Ok(placed),
        None if path.ends_with("settings.json") && !has_key("permission") => Ok(Host::ClaudeCode),
        None if is_pis => Ok(Host::Pi),
        None if has_key("permission") && has_key(OPENCODE_KEYS) => Ok(Host::OpenCode),
        None if has_key(OPENCODE_KEYS) => Err(Error::UnknownHost("it has no `permission`")),
        None if has_surface(OPENCODE_SURFACES) || leaves_writes_open => {
            Err(Error::UnknownHost(EITHER))
        }
        None => Ok(Host::Pi),
    }
}

/// The top-level keys, each key of `permission` with its action if it has just one, and `$schema`.
type Outline = (Vec<String>, Vec<(String, String)>, String);

fn outline(top: Field) -> Result<Outline, json::Fault> {
    let members = top.members()?;
    let member = |name| members.iter().find(|field| field.key == name);
    let surfaces = member("permission").and_then(|field| field.members().ok()).unwrap_or_default();
    let text = |field: &Field| field.string().unwrap_or_default().to_owned();
    Ok((
        members.iter().map(|field| field.key.to_owned()).collect(),
        surfaces.iter().map(|field| (field.key.to_owned(), text(field))).collect(),
        member("$schema").map(text).unwrap_or_default(),
    ))
}
