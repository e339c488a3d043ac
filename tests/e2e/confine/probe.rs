use byleave_tests::{Execute, Sandbox, tools};
use serde_json::Value;
use tokio::process::Command;

async fn finding(validate: &mut Command) -> Value {
    let report: Value = serde_json::from_str(&validate.run().await.stdout).unwrap();
    let mut findings = report["findings"].as_array().unwrap().iter();
    findings.find(|finding| finding["check"] == "sandbox").unwrap().clone()
}

fn says(finding: &Value, severity: &str, message: &str, fix: &str) {
    let has = |key: &str, text| finding[key].as_str().unwrap().contains(text);
    assert!(has("severity", severity) && has("message", message) && has("fix", fix), "{finding}");
}

#[tokio::test]
#[ignore = "needs bubblewrap: run tests/full.sh"]
async fn validate_says_why_there_is_no_sandbox_and_how_to_mend_it() {
    let machine = Sandbox::new();
    let validate = || machine.byleave(&["validate", "--json"]);
    says(&finding(&mut validate()).await, "warning", "not on PATH", "install bubblewrap");

    machine.script("bwrap", &format!("touch {}", machine.path("ran")));
    says(&finding(&mut validate()).await, "warning", "an agent might replace", "package");
    assert!(!std::fs::exists(machine.path("ran")).unwrap());

    std::fs::remove_file(machine.path("bin/bwrap")).unwrap();
    let bwrap = machine.link("bin/bwrap", tools::pinned("bwrap"));
    says(&finding(&mut validate()).await, "ok", "confines commands", "");

    let mut without_namespaces = machine.command(bwrap);
    without_namespaces.args(["--unshare-user", "--disable-userns", "--dev-bind", "/", "/"]);
    without_namespaces.args(["byleave", "validate", "--json"]);
    says(&finding(&mut without_namespaces).await, "warning", "bwrap: ", "");

    machine.configure("sandbox = \"off\"");
    says(&finding(&mut validate()).await, "warning", "switched off", "config.toml");
}
