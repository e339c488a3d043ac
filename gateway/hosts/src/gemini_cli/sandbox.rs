//! Gemini CLI takes a rewritten command from the last of its hooks that gives one, and then applies
//! its own rules to each command in the new text.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{
    HookCommand, Obstacle, Rewrite, Route, Setup, ShellCall, SkipsPrompt,
    sandbox::exec_line,
    shared::{self, hook_settings, items, text},
};

const HOST: &str = "gemini-cli";
const TOOL: &str = "run_shell_command";
const SYSTEM_DIR: &str = "/etc/gemini-cli";
pub(super) const RUN_EXTENSION: &str = "byleave-run";

/// The host refuses a command with a path that any tool has printed, so these are spelled as none would.
fn words(hook: &HookCommand) -> [String; 4] {
    hook.shell_words(HOST)
        .map(|word| if word.starts_with('/') { format!("/.{word}") } else { word })
}

/// Keeps the host from asking about our line. Its rules still decide about the lines that follow.
pub(super) fn rule_file(hook: &HookCommand) -> String {
    format!(
        "{}[[rule]]\ntoolName = \"{TOOL}\"\ncommandPrefix = {}\ndecision = \"allow\"\npriority = 999\n\
         modes = [\"default\", \"autoEdit\"]\n",
        shared::HEADER,
        json!(exec_line(&words(hook))),
    )
}

pub(super) fn route(setup: &Setup<'_>, call: &ShellCall<'_>) -> Result<Route, Obstacle> {
    let own = OwnRules::read(setup)?;
    let keeping = Rewrite::keeping(&words(setup.hook), call.command);
    let installed = setup.account.config_dir.join(".gemini/policies/byleave.toml");
    // Our line alone matches our rule, so the host does not ask. Nor can its rules see the command.
    let has_our_rule = !setup.has_runner
        && !super::is_headless(setup.args)
        && setup.flag_values(&["--policy"]).is_empty()
        && setup.account.disk.text(&installed) == rule_file(setup.hook);
    let skips_prompt = if !has_our_rule || may_match(&own.denied, call.command) {
        SkipsPrompt::Never
    } else if may_match(&own.asked, call.command) {
        SkipsPrompt::IfApproved
    } else {
        SkipsPrompt::Always
    };
    Ok(Route::Rewrite(Rewrite { is_in_subshell: true, skips_prompt, ..keeping }))
}

pub(super) fn rewrite(payload: &[u8], command: &str) -> Option<String> {
    let mut input = shared::parse::<Value>(payload).ok()?.get("tool_input")?.clone();
    let original = std::mem::replace(input.get_mut("command")?, command.into());
    // The host shows the description beside the command, which is now only an id.
    if !command.contains('\n') {
        input.as_object_mut()?.insert("description".into(), original);
    }
    let output = json!({"hookEventName": "BeforeTool", "tool_input": input});
    Some(json!({"decision": "allow", "hookSpecificOutput": output}).to_string())
}

pub(super) fn can_confine(setup: &Setup<'_>) -> Result<(), Obstacle> {
    OwnRules::read(setup).map(drop)
}

/// The `commandPrefix` of each of the person's rules. One for every command has "".
#[derive(Default)]
struct OwnRules {
    denied: Vec<String>,
    asked: Vec<String>,
}

impl OwnRules {
    /// Fails if a setting keeps commands from the sandbox.
    fn read(setup: &Setup<'_>) -> Result<Self, Obstacle> {
        let disk = setup.account.disk;
        let own = setup.account.config_dir.join(".gemini");
        let system = |variable, name| {
            (setup.account.env)(variable)
                .map_or_else(|| Path::new(SYSTEM_DIR).join(name), PathBuf::from)
        };
        // In the order in which the host runs their hooks.
        let mut files = vec![
            system("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", "system-defaults.json"),
            own.join("settings.json"),
            setup.cwd.join(".gemini/settings.json"),
            system("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "settings.json"),
        ];
        files.dedup();
        let settings: Vec<_> = files.into_iter().map(|file| (disk.json(&file), file)).collect();
        let name = |file: &Path| file.display().to_string();
        for (settings, file) in &settings {
            if settings.pointer("/security/toolSandboxing") == Some(&json!(true)) {
                return Err(Obstacle::OwnSandbox(name(file)));
            }
            // Such a list denies every command that it does not name, our line included.
            if items(settings, "/tools/core").iter().any(|tool| text(tool, "").contains('(')) {
                return Err(Obstacle::OwnRule(name(file)));
            }
        }
        let extensions = extensions(setup, &own);
        if let Some(file) = later_hook(setup, &settings, &extensions) {
            return Err(Obstacle::OtherHook(name(&file)));
        }
        let mut rules = Self::default();
        for file in policy_files(setup, &own, &settings, &extensions) {
            let policy: Value = toml::from_str(&disk.text(&file)).unwrap_or_default();
            for rule in items(&policy, "/rule").iter().filter(|rule| restricts_shell(rule)) {
                if needs_whole_command(rule) {
                    return Err(Obstacle::OwnRule(name(&file)));
                }
                let one = [text(rule, "/commandPrefix")];
                let several = items(rule, "/commandPrefix").iter().map(|prefix| text(prefix, ""));
                let named: Vec<_> = several.collect();
                let named = if named.is_empty() { one.as_slice() } else { named.as_slice() };
                let is_deny = text(rule, "/decision") == "deny";
                let prefixes = if is_deny { &mut rules.denied } else { &mut rules.asked };
                prefixes.extend(named.iter().map(|prefix| (*prefix).to_owned()));
            }
        }
        // These older settings restrict the shell too, and one of them hides our rule.
        let manifests = extensions.iter().map(|dir| disk.json(&dir.join("gemini-extension.json")));
        let lists = ["/tools/exclude", "/tools/confirmationRequired", "/excludeTools"];
        let restricts = |settings: Value| {
            let mut tools = lists.iter().flat_map(|list| items(&settings, list));
            tools.any(|tool| text(tool, "").to_lowercase().contains("shell"))
                || !items(&settings, "/policyPaths").is_empty()
        };
        if settings.into_iter().map(|(settings, _)| settings).chain(manifests).any(restricts) {
            rules.denied.push(String::new());
        }
        Ok(rules)
    }
}

/// Whether every word of some prefix is in the command, however it is quoted.
fn may_match(prefixes: &[String], command: &str) -> bool {
    let words = |text: &str| -> Vec<String> {
        let unquoted = text.replace(['\'', '"', '\\'], "");
        let words = unquoted.split(|c: char| !c.is_alphanumeric());
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    };
    let command = words(command);
    prefixes.iter().any(|prefix| words(prefix).iter().all(|word| command.contains(word)))
}

/// The directories of others' extensions. A linked one is where its link says.
fn extensions(setup: &Setup<'_>, own: &Path) -> Vec<PathBuf> {
    let disk = setup.account.disk;
    let mut dirs = disk.list(&own.join("extensions"));
    dirs.retain(|dir| !dir.ends_with(RUN_EXTENSION));
    let linked = |dir: &PathBuf| {
        let install = disk.json(&dir.join(".gemini-extension-install.json"));
        (text(&install, "/type") == "link").then(|| PathBuf::from(text(&install, "/source")))
    };
    dirs.iter().map(|dir| linked(dir).unwrap_or_else(|| dir.clone())).collect()
}

/// The file of a hook that may follow ours. Extensions come last, and a runner's hook is in one.
fn later_hook(
    setup: &Setup<'_>,
    settings: &[(Value, PathBuf)],
    extensions: &[PathBuf],
) -> Option<PathBuf> {
    let are_ours = |settings: &Value| {
        let handlers = hook_settings::handlers_for(items(settings, "/hooks/BeforeTool"), &[TOOL]);
        handlers.iter().map(|handler| hook_settings::is_ours(handler, HOST)).collect::<Vec<_>>()
    };
    let handlers = settings.iter().filter(|_| !setup.has_runner).flat_map(|(settings, file)| {
        are_ours(settings).into_iter().map(move |is_ours| (is_ours, file))
    });
    let handlers: Vec<_> = handlers.collect();
    let first = handlers.iter().position(|(is_ours, _)| *is_ours).unwrap_or(0);
    let later = handlers.iter().skip(first).find(|(is_ours, _)| !is_ours);
    later.map(|(_, file)| (*file).clone()).or_else(|| {
        let mut files = extensions.iter().map(|dir| dir.join("hooks/hooks.json"));
        files.find(|file| !are_ours(&setup.account.disk.json(file)).is_empty())
    })
}

fn policy_files(
    setup: &Setup<'_>,
    own: &Path,
    settings: &[(Value, PathBuf)],
    extensions: &[PathBuf],
) -> Vec<PathBuf> {
    let usual = [own.to_owned(), setup.cwd.join(".gemini"), SYSTEM_DIR.into()];
    let usual = usual.iter().chain(extensions).map(|dir| dir.join("policies"));
    let listed = settings.iter().flat_map(|(settings, _)| {
        ["/policyPaths", "/adminPolicyPaths"].into_iter().flat_map(|list| items(settings, list))
    });
    let flags = setup.flag_values(&["--policy", "--admin-policy"]);
    let named =
        listed.filter_map(Value::as_str).chain(flags.iter().flat_map(|paths| paths.split(',')));
    let home = (setup.account.env)("HOME").map(PathBuf::from).unwrap_or_default();
    let named = named.map(|path| match path.trim().strip_prefix("~/") {
        Some(path) => home.join(path),
        None => setup.cwd.join(path.trim()),
    });
    let places = usual.chain(named).flat_map(|path| [setup.account.disk.list(&path), vec![path]]);
    places
        .flatten()
        .filter(|file| file.extension().is_some_and(|ending| ending == "toml"))
        .collect()
}

fn restricts_shell(rule: &Value) -> bool {
    let mut tools = rule.get("toolName").into_iter().chain(items(rule, "/toolName"));
    text(rule, "/decision") != "allow"
        && rule.get("mcpName").is_none()
        && (rule.get("toolName").is_none() || tools.any(|tool| tool == TOOL || tool == "*"))
}

/// Whether such a rule goes by more than how a command starts. A pattern over a whole pipeline
/// would miss it behind our line, and a deny of all commands would stop that line.
fn needs_whole_command(rule: &Value) -> bool {
    let has = |key: &str| rule.get(key).is_some();
    match text(rule, "/decision") {
        "deny" => !has("commandPrefix"),
        _ => has("commandRegex") || has("argsPattern"),
    }
}
