//! The binary describes itself. This test also makes `cargo test` build the binary, which the
//! end-to-end tests drive.

use std::{error::Error, process::Command};

fn printed(args: &[&str]) -> Result<String, Box<dyn Error>> {
    let output = Command::new(env!("CARGO_BIN_EXE_byleave")).env_clear().args(args).output()?;
    assert!(output.status.success(), "{args:?}: {output:?}");
    Ok(String::from_utf8(output.stdout)?)
}

#[test]
fn version_is_the_package_version() {
    assert_eq!(
        printed(&["--version"]).unwrap().trim(),
        concat!("byleave ", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn help_lists_each_command_and_each_has_its_own() {
    let help = printed(&["--help"]).unwrap();
    let commands = "serve shutdown demo run hook inbox show answer project policy status log token";
    for command in commands.split(' ') {
        assert!(help.contains(&format!("\n  {command} ")), "{command} is not in\n{help}");
        let usage = printed(&[command, "--help"]).unwrap();
        assert!(usage.contains(&format!("Usage: byleave {command}")), "{usage}");
    }
}
