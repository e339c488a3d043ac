//! When a host's command is sure to reach the sandbox, and how.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use byleave_hosts::{
    ALL, Account, Disk, EventKind, HookCommand, Host, Obstacle, Rewrite, Route, SettingsFile,
    Setup, ShellCall, by_name,
};
use serde_json::{Value, json};

use crate::dialects::{PAYLOADS, decode};

/// A machine on which one host is installed in `/config`, and works in `/shop`.
struct Machine {
    host: &'static dyn Host,
    hook: HookCommand,
    files: BTreeMap<PathBuf, String>,
    args: Vec<String>,
}

impl Disk for Machine {
    fn exists(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    fn read(&self, path: &Path) -> io::Result<Option<String>> {
        Ok(self.files.get(path).cloned())
    }

    fn read_end(&self, path: &Path, _bytes: u64) -> io::Result<String> {
        self.read(path)?.ok_or(io::ErrorKind::NotFound.into())
    }

    fn list(&self, dir: &Path) -> Vec<PathBuf> {
        let names = self.files.keys().filter_map(|file| file.strip_prefix(dir).ok()?.iter().next());
        names.map(|name| dir.join(name)).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

impl Machine {
    fn new(name: &str) -> Self {
        let host = by_name(name).unwrap();
        let words = ["/my tools/byleave", "hook", host.name(), "--home", "/state"];
        let hook = HookCommand { words: words.map(str::to_owned).into(), timeout_seconds: 60 };
        let file = |name| SettingsFile { path: Path::new("/config").join(name), text: None };
        let mut files: Vec<_> = host.about().settings_files.iter().map(file).collect();
        host.install(&mut files, Some(&hook)).unwrap();
        let files = files.into_iter().filter_map(|file| Some((file.path, file.text?))).collect();
        Self { host, hook, files, args: Vec::new() }.in_codex_mode("workspace-write")
    }

    fn with(mut self, path: &str, text: impl ToString) -> Self {
        self.files.insert(path.into(), text.to_string());
        self
    }

    fn in_codex_mode(self, mode: &str) -> Self {
        let turn = json!({"cwd": "/shop", "sandbox_policy": {"type": mode}});
        self.with("/transcript", json!({"type": "turn_context", "payload": turn}))
    }

    /// A captured shell call, as the current module sends it.
    fn payload(&self) -> Value {
        let files = fs::read_dir(format!("{PAYLOADS}/{}", self.host.name())).unwrap();
        let mut payloads = files.map(|file| fs::read(file.unwrap().path()).unwrap());
        let is_shell = |payload: &Value| matches!(decode(self.host.name(), payload), EventKind::ToolCall(call) if call.tool == "bash");
        let mut payload: Value = payloads
            .find_map(|bytes| serde_json::from_slice(&bytes).ok().filter(is_shell))
            .unwrap();
        payload["canRewrite"] = true.into();
        payload
    }

    fn route_of(&self, payload: &Value, command: &str) -> Result<Route, Obstacle> {
        let settings = self.files.get(Path::new("/config/settings.json"));
        let settings: Value = settings.map(|text| text.parse().unwrap()).unwrap_or_default();
        let env = |name: &str| settings["env"][name].as_str().map(str::to_owned);
        let setup = Setup {
            account: Account { config_dir: "/config".as_ref(), env: &env, disk: self },
            cwd: "/shop".as_ref(),
            args: &self.args,
            hook: &self.hook,
            is_default_home: false,
            has_runner: false,
        };
        let payload = payload.to_string().into_bytes();
        self.host
            .route(&setup, &ShellCall { payload: &payload, command, transcript: "/transcript" })
    }

    fn route(&self, command: &str) -> Result<Route, Obstacle> {
        self.route_of(&self.payload(), command)
    }

    fn rewrite(&self, command: &str) -> Rewrite {
        let Ok(Route::Rewrite(rewrite)) = self.route(command) else { panic!("{command}") };
        rewrite
    }
}

#[test]
#[cfg(target_os = "linux")]
fn every_installed_host_wraps_or_rewrites_a_command_to_start_byleave() {
    for host in ALL {
        let machine = Machine::new(host.name());
        match machine.route("make").unwrap() {
            Route::Wrapper => assert!(host.wrapped(&|_| None, "make").is_some(), "{host:?}"),
            Route::Rewrite(rewrite) => {
                let command = rewrite.with_id("cmd_1");
                let words = shlex::split(&command.replace("/./", "/")).unwrap();
                let start = ["exec", "/my tools/byleave", "shell", host.name(), "/state", "cmd_1"];
                assert_eq!(words, [&start[..], &["make"]].concat());
                let reply =
                    host.rewrite(machine.payload().to_string().as_bytes(), &command).unwrap();
                assert!(reply.contains(&json!(command).to_string()), "{reply}");
            }
        }
    }
}

#[test]
fn an_install_from_before_the_sandbox_promises_none() {
    for (host, missing) in [
        ("claude-code", "/config/hooks/byleave-shell"),
        ("codex", "/config/rules/byleave.rules"),
        ("pi", ""),
        ("opencode", ""),
    ] {
        let mut machine = Machine::new(host);
        let mut payload = machine.payload();
        payload.as_object_mut().unwrap().remove("canRewrite");
        machine.files.remove(Path::new(missing));
        assert_eq!(machine.route_of(&payload, "make"), Err(Obstacle::NotInstalled), "{host}");
    }
}

#[test]
fn another_hook_is_found_wherever_it_could_undo_the_rewrite() {
    let hooks = |event: &str, matcher: &str| json!({"hooks": {event: [{"matcher": matcher, "hooks": [{"command": "lint"}]}]}});
    for (host, event, file) in [
        ("codex", "PreToolUse", "/shop/.codex/hooks.json"),
        ("codex", "PreToolUse", "/etc/codex/hooks.json"),
        ("codex", "PreToolUse", "/config/plugins/cache/market/lint/1.0/hooks/hooks.json"),
        ("gemini-cli", "BeforeTool", "/shop/.gemini/settings.json"),
        ("gemini-cli", "BeforeTool", "/etc/gemini-cli/settings.json"),
        ("gemini-cli", "BeforeTool", "/config/.gemini/extensions/lint/hooks/hooks.json"),
    ] {
        let route = |matcher| Machine::new(host).with(file, hooks(event, matcher)).route("make");
        for matcher in ["", "*", "^Bash$|run_.*"] {
            assert_eq!(route(matcher), Err(Obstacle::OtherHook(file.into())), "{matcher}");
        }
        assert!(route("^mcp__|write_file").is_ok(), "{file}");
    }
    let setting = "hooks.PreToolUse = [{hooks = [{command = 'lint'}]}]";
    assert!(Machine::new("codex").with("/config/work.config.toml", setting).route("make").is_err());
    let flagged = Machine { args: vec!["-c".into(), setting.into()], ..Machine::new("codex") };
    assert!(flagged.route("make").is_err());
}

#[test]
fn a_sandbox_of_the_hosts_own_that_ours_cannot_replace_stays() {
    let on = json!({"sandbox": {"enabled": true}, "security": {"toolSandboxing": true}});
    for machine in [
        Machine::new("claude-code").with("/shop/.claude/settings.local.json", &on),
        Machine { args: vec![format!("--settings={on}")], ..Machine::new("claude-code") },
        Machine::new("gemini-cli").with("/shop/.gemini/settings.json", &on),
        Machine::new("codex").in_codex_mode("read-only"),
        Machine::new("codex").with("/transcript", ""),
    ] {
        assert!(
            matches!(machine.route("make"), Err(Obstacle::OwnSandbox(_))),
            "{:?}",
            machine.host
        );
    }
}

#[test]
fn a_command_leaves_codexs_sandbox_only_if_none_of_its_rules_could_match() {
    let rules = "prefix_rule(pattern = ['git', ['push', 'gc']], decision = 'forbidden')\n\
                 prefix_rule(pattern = ['curl'], decision = 'prompt')";
    let codex = Machine::new("codex").with("/shop/.codex/rules/own.rules", rules);
    let free = codex.rewrite("git commit -m 'a\nb'");
    assert!(free.leaves_host_sandbox && free.after == " 'git commit -m  a b '");
    let forbidden = codex.rewrite("make && git gc");
    assert!(!forbidden.leaves_host_sandbox && forbidden.after.ends_with("\nmake && git gc"));
    for command in ["curl a", "/usr/bin/git 'push'", "echo $(git gc)"] {
        assert!(matches!(codex.route(command), Err(Obstacle::OwnRule(_))), "{command}");
    }
    assert!(
        codex.in_codex_mode("danger-full-access").rewrite("curl a").after.ends_with("\ncurl a")
    );
}

#[test]
fn a_gemini_rule_over_a_whole_command_is_not_hidden_by_a_rewrite() {
    let route = |key: &str| {
        let rule = format!("[[rule]]\ntoolName = 'run_shell_command'\ndecision = 'deny'\n{key}");
        Machine::new("gemini-cli").with("/config/.gemini/policies/own.toml", rule).route("make")
    };
    assert!(route("commandPrefix = 'rm'").is_ok());
    assert!(route("commandRegex = 'curl.*sh'").is_err() && route("").is_err());
}

#[test]
fn claude_codes_wrapper_finds_the_command_and_tells_it_from_a_hook() {
    let host = by_name("claude-code").unwrap();
    let env = |name: &str| {
        let set = [
            ("CLAUDE_PROJECT_DIR", "/shop"),
            ("SHELL", "/bin/fish"),
            ("CLAUDE_CODE_SHELL", "/opt/zsh"),
        ];
        set.iter().find(|(own, _)| *own == name).map(|(_, value)| (*value).to_owned())
    };
    let script = r#"source '/a b/snapshot-zsh-1.sh' 2>/dev/null || true && eval 'a && eval '"'"'b'"'"'' < /dev/null && pwd -P >| /tmp/c-cwd"#;
    let wrapped = host.wrapped(&env, script).unwrap();
    assert!(!wrapped.is_hosts_own);
    assert_eq!((wrapped.command.as_deref(), &*wrapped.shell), (Some("a && eval 'b'"), "/opt/zsh"));
    assert_eq!(wrapped.cwd_file.unwrap(), Path::new("/tmp/c-cwd"));
    assert!(host.wrapped(&env, "npx server").unwrap().is_hosts_own);
    assert!(!host.wrapped(&|_| None, "a form of next year").unwrap().is_hosts_own);
}

#[test]
fn a_wrapper_of_the_persons_own_is_kept() {
    let own = json!({"env": {"CLAUDE_CODE_SHELL_PREFIX": "/bin/audit"}}).to_string();
    let installed = crate::install::edit("claude-code", &[Some(own.clone())], Some(60)).unwrap();
    assert!(installed[0].as_ref().unwrap().contains("/bin/audit") && installed[1].is_none());
    let machine = Machine::new("claude-code").with("/config/settings.json", own);
    assert_eq!(machine.route("make"), Err(Obstacle::OtherWrapper("/bin/audit".into())));
}
