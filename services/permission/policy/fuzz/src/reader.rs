//! Any bytes are either refused with a message, or are a policy that can evaluate calls.
#![no_main]

use byleave_policy::PolicyFile;
use byleave_policy_fuzz::{compile, decide};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match PolicyFile::parse(bytes) {
        Err(error) => assert!(!error.to_string().is_empty()),
        Ok(file) => {
            let policy = compile(file);
            for (tool, input) in [
                ("bash", json!({"command": "git -C .. push -f && rm -rf ~/a* > .env"})),
                ("exec_command", json!({"cmd": "make test", "workdir": "/r"})),
                ("grep", json!({"path": "../secrets", "glob": "*.env"})),
                ("mcp", json!({"tool": "github:get_issue"})),
            ] {
                assert!(decide(&policy, tool, &input).is_some());
            }
        }
    }
});
