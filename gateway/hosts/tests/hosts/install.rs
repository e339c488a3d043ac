//! Editing the hosts' settings.

use byleave_hosts::{HookCommand, SettingsError, SettingsFile, by_name};

pub type Texts = Vec<Option<String>>;

pub fn edit(
    host: &str,
    texts: &[Option<String>],
    timeout: Option<u32>,
) -> Result<Texts, SettingsError> {
    let host = by_name(host).unwrap();
    let file = |(index, name): (usize, &&str)| SettingsFile {
        path: format!("/config/{name}").into(),
        text: texts.get(index).cloned().flatten(),
    };
    let mut files: Vec<_> = host.about().settings_files.iter().enumerate().map(file).collect();
    let words = ["/my tools/byleave", "hook", host.name()].map(str::to_owned).into();
    let hook = timeout.map(|timeout_seconds| HookCommand { words, timeout_seconds });
    host.install(&mut files, hook.as_ref())?;
    Ok(files.into_iter().map(|file| file.text).collect())
}

#[test]
fn comments_other_hooks_and_line_ends_are_kept() {
    let saved = "\u{feff}{\r\n  // mine\r\n  \"hooks\": {\r\n    \"SessionStart\": [\r\n      \
                 {\"hooks\": [{\"command\": \"lint\"}]} /* too */\r\n    ]\r\n  },\r\n  \"n\": 5.0\r\n}\r\n";
    for host in ["claude-code", "codex", "gemini-cli"] {
        let installed = edit(host, &[Some(saved.into())], Some(60)).unwrap();
        let text = installed[0].as_ref().unwrap();
        assert_eq!(text.matches('\n').count(), text.matches("\r\n").count());
        assert_eq!(edit(host, &installed, None).unwrap()[0].as_ref().unwrap(), saved);
    }
}

#[test]
fn a_file_that_cannot_be_edited_safely_is_refused_with_its_cause() {
    for (host, text, cause) in [
        ("claude-code", "{\"hooks\": ", "not JSON"),
        ("claude-code", "[]", "not a JSON object"),
        ("gemini-cli", r#"{"hooks": {"BeforeTool": 1}}"#, "not a list"),
        ("codex", r#"{"hooks": {}, "hooks": {}}"#, "twice"),
        ("pi", "export default mine", "did not write it"),
    ] {
        let error = edit(host, &[Some(text.into())], Some(60)).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("/config/"), "{error}");
    }
}

#[test]
fn codex_goes_on_trusting_a_hook_that_moves_up() {
    let mut texts = edit("codex", &[], Some(60)).unwrap();
    let mut hooks: serde_json::Value = serde_json::from_str(texts[0].as_ref().unwrap()).unwrap();
    hooks["hooks"]["Stop"]
        .as_array_mut()
        .unwrap()
        .push(serde_json::json!({"hooks": [{"command": "chime"}]}));
    texts[0] = Some(hooks.to_string());
    let trust = |group| {
        format!("[hooks.state.\"/config/hooks.json:stop:{group}:0\"]\ntrusted_hash = \"theirs\"")
    };
    *texts[1].as_mut().unwrap() += &trust(1);
    assert_eq!(edit("codex", &texts, None).unwrap()[1].as_ref().unwrap().trim(), trust(0));
}
