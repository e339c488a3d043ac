//! Any text, as a shell command, gets a verdict whose spans lie in that text.
#![no_main]

use std::sync::LazyLock;

use byleave_policy::{ParseError, Policy, PolicyFile};
use byleave_policy_fuzz::{compile, decide};

static POLICY: LazyLock<Result<Policy, ParseError>> = LazyLock::new(|| {
    PolicyFile::parse(include_bytes!("../../tests/cases/policies/permissive.json")).map(compile)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(POLICY.is_ok());
    let (Ok(policy), Ok(command)) = (&*POLICY, str::from_utf8(bytes)) else { return };
    let verdict = decide(policy, "bash", &serde_json::json!({ "command": command }));
    for span in verdict.into_iter().flat_map(|verdict| verdict.parts).filter_map(|part| part.span) {
        assert!(command.get(span.clone()).is_some(), "{span:?} is not in the command");
    }
});
