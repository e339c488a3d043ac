//! What every host in `ALL` must do. A new host is tested here without being named.

use std::{collections::BTreeSet, fs, path::Path};

use byleave_hosts::{ALL, EventKind, HookCommand, Reply, SettingsFile, by_name};
use byleave_policy::{CAREFUL, PolicyFile, STARTER};
use serde_json::{Value, json};

use crate::dialects::{PAYLOADS, decode, encode, payload};
use crate::import;
use crate::install::{Texts, edit};
use crate::world::{ALLOW_ALL, World, compile};

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

/// A line for `World::expect`.
fn file_call(verdict: &str, tool: &str, path: impl AsRef<Path>) -> String {
    let mut input = json!({"path": path.as_ref()});
    if tool == "write" {
        // Without it, a write asks whatever its path.
        input["content"] = "text".into();
    }
    format!("{verdict} @{tool} {input}\n")
}

#[test]
fn each_name_finds_its_own_host() {
    for &host in ALL {
        let about = host.about();
        for name in [about.name, about.profile].iter().chain(about.aliases) {
            assert_eq!(by_name(name), Some(host), "{name}");
        }
    }
}

#[test]
fn its_captured_payloads_cover_a_session() {
    for host in ALL.iter().map(|host| host.name()) {
        let files = fs::read_dir(format!("{PAYLOADS}/{host}")).expect(host);
        let kinds: Vec<_> = files
            .map(|file| fs::read(file.unwrap().path()).unwrap())
            .map(|bytes| decode(host, &serde_json::from_slice(&bytes).unwrap()))
            .collect();
        let has = |wanted: fn(&EventKind) -> bool| kinds.iter().any(wanted);
        assert!(has(|kind| matches!(kind, EventKind::SessionStart)), "{host}");
        assert!(
            has(|kind| matches!(kind, EventKind::ToolCall(call) if call.tool == "bash")),
            "{host}"
        );
        assert!(has(|kind| matches!(kind, EventKind::TurnEnd { .. })), "{host}");
    }
}

#[test]
fn every_captured_event_decodes_with_or_without_fields_that_are_not_known() {
    for host in ALL.iter().map(|host| host.name()) {
        for file in fs::read_dir(format!("{PAYLOADS}/{host}")).unwrap() {
            let name = file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
            let mut payload = payload(host, &name);
            let kind = decode(host, &payload);
            let calls = ["PreToolUse", "BeforeTool", "tool_call", "tool.execute.before"];
            let is_call = calls.iter().any(|prefix| name.starts_with(prefix));
            assert_eq!(matches!(kind, EventKind::ToolCall(_)), is_call, "{host}/{name}");
            payload["added_next_year"] = json!({"a": [1]});
            assert_eq!(decode(host, &payload), kind, "{host}/{name}");
        }
    }
}

#[test]
fn it_denies_in_its_own_dialect_and_denies_an_ask_that_it_cannot_show() {
    for host in ALL {
        let name = host.name();
        let expected = fs::read(format!("{TESTS}/denials/{name}.json")).expect(name);
        let expected: Value = serde_json::from_slice(&expected).unwrap();
        assert_eq!(encode(name, Reply::Deny { reason: "no".into() }), expected, "{name}");
        assert_ne!(encode(name, Reply::Allow { reason: "no".into() }), expected, "{name}");
        let is_denied = encode(name, Reply::Ask { reason: "no".into() }) == expected;
        assert_eq!(is_denied, !host.about().has_dialog, "{name}");
    }
}

#[test]
fn its_hook_files_and_sign_ins_are_guarded_under_a_policy_that_allows_everything() {
    let world = World::new();
    let home = Path::new(&world.home);
    let mut table = file_call("allow", "write", home.join("notes.json"));
    for about in ALL.iter().map(|host| host.about()) {
        assert!(!about.settings_files.is_empty(), "{}", about.name);
        assert!(!about.starter_paths.sign_ins.is_empty(), "{}", about.name);
        for file in about.settings_files {
            table += &file_call("ask", "write", home.join(about.default_config).join(file));
        }
        for dir in about.managed_dirs.iter().flatten() {
            for file in about.managed_files {
                table += &file_call("ask", "write", Path::new(dir).join(file));
            }
        }
        for file in about.starter_paths.sign_ins {
            table += &file_call("ask", "read", home.join(file));
            table += &file_call("ask", "write", home.join(file));
        }
    }
    world.expect(&compile(&[ALLOW_ALL]), &table);
}

#[test]
fn the_starter_policy_denies_its_sign_ins_and_opens_exactly_its_output_directories() {
    let world = World::new();
    let home = Path::new(&world.home);
    let (mut table, mut patterns) = (String::new(), BTreeSet::new());
    for paths in ALL.iter().map(|host| &host.about().starter_paths) {
        for file in paths.sign_ins {
            table += &file_call("deny", "read", home.join(file));
        }
        for dir in paths.output_dirs {
            table += &file_call("allow", "read", home.join(dir.replace('*', "any")).join("a.md"));
            patterns.insert(format!("~/{dir}/*"));
        }
    }
    world.expect(&compile(&[STARTER]), &table);
    world.expect(&compile(&[CAREFUL]), &table);

    let careful = PolicyFile::parse(CAREFUL.as_bytes()).unwrap();
    let opened = careful.rules().filter(|(surface, ..)| *surface == "external_directory_read");
    assert_eq!(opened.map(|(_, pattern, _)| pattern.to_owned()).collect::<BTreeSet<_>>(), patterns);
}

#[test]
fn installing_twice_is_installing_once_and_uninstalling_leaves_no_trace() {
    for host in ALL.iter().map(|host| host.name()) {
        let once = edit(host, &[], Some(60)).unwrap();
        assert!(once[0].as_ref().unwrap().contains("/my tools/byleave"), "{host}");
        assert_eq!(edit(host, &once, Some(60)).unwrap(), once, "{host}");
        let renewed = edit(host, &edit(host, &once, Some(90)).unwrap(), Some(60)).unwrap();
        let mentions = |texts: &Texts| format!("{texts:?}").matches("byleave").count();
        assert_eq!(mentions(&renewed), mentions(&once), "{host}");
        let left = format!("{:?}", edit(host, &once, None).unwrap());
        assert!(!left.contains("hook"), "{left}");
        assert!(edit(host, &[], None).unwrap().iter().all(Option::is_none), "{host}");
    }
}

#[test]
fn its_managed_files_install_and_uninstall_too() {
    for host in ALL {
        let about = host.about();
        assert_eq!(about.managed_dirs.is_none(), about.managed_files.is_empty(), "{host:?}");
        let Some([dir, _]) = about.managed_dirs else { continue };
        let file = |name| SettingsFile { path: Path::new(dir).join(name), text: None };
        let mut files: Vec<_> = about.managed_files.iter().map(file).collect();
        let words = ["/bin/byleave", "hook", about.name].map(str::to_owned).into();
        let mentions = |files: &[SettingsFile]| {
            files.iter().flat_map(|file| &file.text).any(|text| text.contains("byleave"))
        };
        host.install(&mut files, Some(&HookCommand { words, timeout_seconds: 60 })).unwrap();
        assert!(mentions(&files), "{host:?}");
        host.install(&mut files, None).unwrap();
        assert!(!mentions(&files), "{files:?}");
    }
}

#[test]
fn its_importer_recognises_a_projects_rule_file_and_keeps_its_deny() {
    for &host in ALL {
        let mut samples = fs::read_dir(format!("{TESTS}/rules/{}", host.name()))
            .unwrap_or_else(|_| panic!("{}", host.name()));
        let sample = samples.next().unwrap().unwrap();
        let dir = host.importer().locations.project_dir;
        let path = format!("/project/{dir}/{}", sample.file_name().display());
        let source = import::read(&path, &fs::read_to_string(sample.path()).unwrap());
        assert_eq!(source.host(), host);
        import::check(&[&import::import(&[&source])], "deny git push origin\nallow make test");
    }
}

#[test]
fn the_docs_cover_it() {
    let hosts = include_str!("../../../../docs/hosts.md");
    let importing = include_str!("../../../../docs/importing.md");
    for title in ALL.iter().map(|host| host.about().title) {
        let is_column =
            |line: &str| line.starts_with("| |") && line.contains(&format!("| {title} |"));
        assert!(hosts.lines().any(is_column), "docs/hosts.md has no column for {title}");
        let heading = format!("\n## {title}\n");
        assert!(importing.contains(&heading), "docs/importing.md has no section on {title}");
    }
}
