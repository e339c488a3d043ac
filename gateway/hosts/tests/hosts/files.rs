//! The lists of each host's own files.

use byleave_hosts::{ALL, Base, FileSet, Host};

fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

/// Whether `sets` hold `path`, with the home at `/home/me` and a second account at `/client`.
fn holds(host: &dyn Host, sets: &[FileSet], path: &str) -> bool {
    let path = path.replace('~', "/home/me").to_lowercase();
    let default = host.default_config_dir(&|name| (name == "HOME").then(|| "/home/me".into()));
    sets.iter().any(|set| {
        let starts = match set.base {
            Base::Config => vec![default.to_str().unwrap(), "/client"],
            Base::AnyDir => path.match_indices('/').map(|(at, _)| path.split_at(at).0).collect(),
            Base::Home => vec!["/home/me"],
            Base::Root => vec![""],
        };
        let mut below =
            starts.into_iter().filter_map(|start| path.strip_prefix(start)?.strip_prefix('/'));
        below.any(|rest| {
            set.patterns().any(|pattern| {
                let mut names = rest.split('/');
                pattern.split('/').all(|part| names.next().is_some_and(|name| fits(part, name)))
            })
        })
    })
}

fn kinds(path: &str) -> Vec<&'static str> {
    let mut kinds = Vec::new();
    for &host in ALL {
        let files = &host.about().files;
        let lists = [
            ("setting", files.settings),
            ("sign-in", files.sign_ins),
            ("plan", files.plans),
            ("result", files.results),
        ];
        kinds.extend(lists.iter().filter(|(_, sets)| holds(host, sets, path)).map(|list| list.0));
    }
    kinds.dedup();
    kinds
}

#[test]
fn every_host_lists_its_settings_and_sign_ins_and_leaves_the_rest_open() {
    for &host in ALL {
        let (about, files) = (host.about(), &host.about().files);
        let own = about.settings_files.iter().map(|file| format!("/client/{file}"));
        let managed = about.managed_dirs.into_iter().flatten();
        let managed = managed.map(|dir| format!("{dir}/{}", about.managed_files[0]));
        for path in own.chain(managed) {
            assert!(holds(host, files.settings, &path), "{path}");
        }
        assert!(!files.sign_ins.is_empty(), "{}", about.name);
        let all = [files.settings, files.sign_ins, files.plans, files.results].concat();
        for pattern in all.iter().flat_map(FileSet::patterns) {
            assert!(pattern == pattern.to_lowercase() && !pattern.split('/').any(str::is_empty));
        }
    }
    let settings = "/shop/.mcp.json ~/.claude.json /client/.claude.json /shop/.claude/commands/a.md
        /shop/.claude/skills/a/SKILL.md ~/.claude/shell-snapshots/a.sh /shop/.gemini/.env
        ~/.gemini/trustedFolders.json /shop/.opencode/tool/a.ts /shop/.opencode/tools/a.ts
        ~/.config/opencode/config.json ~/.config/opencode/tools/a.ts /shop/opencode.jsonc
        ~/.codex/rules/default.rules /client/fast.config.toml /shop/.agents/skills/a/SKILL.md
        ~/.pi/agent/trust.json /shop/.pi/mcp.json /shop/.claude/worktrees/a/.claude/settings.json";
    let sign_ins = "/client/.credentials.json /client/auth.json /client/.gemini/oauth_creds.json
        ~/.pi/agent/mcp-auth.json /data/opencode/auth.json";
    let plans = "~/.claude/plans/a.md /client/.gemini/tmp/shop/1/plans/a.md
        ~/.local/share/opencode/plans/a.md";
    let results = "/client/projects/-shop/1/tool-results/a.txt ~/.gemini/tmp/shop/tool-outputs/a
        ~/.local/share/opencode/tool-output/a";
    let others = "~/.claude/projects/-shop/memory/MEMORY.md /shop/.claude/worktrees/a/settings.json
        ~/.codex/worktrees/a/app.config.toml ~/.gemini/GEMINI.md /shop/.opencode/plans/a.md
        /shop/CLAUDE.md /shop/tools/a.ts /shop/auth.json ~/settings.json ~/skills/a.md";
    for (paths, expected) in [
        (settings, &["setting"][..]),
        (sign_ins, &["sign-in"]),
        (plans, &["plan"]),
        (results, &["result"]),
        (others, &[]),
    ] {
        for path in paths.split_whitespace() {
            assert_eq!(kinds(path), expected, "{path}");
        }
    }
}
