//! `byleave policy edit`

use std::{
    fs,
    io::{self, IsTerminal},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use byleave_client::Client;
use byleave_output::{self as output, Format, text};

use super::{ScopeArgs, file, stored};

pub async fn edit(scope: &ScopeArgs, format: Format) -> Result<()> {
    let client = Client::admin()?;
    let scope = scope.resolve(&client).await?.unwrap_or_default();
    let old = stored::latest(&client, &scope).await?;
    // No agent can write in the state directory while the editor is open.
    let draft = tempfile::Builder::new()
        .prefix("policy-")
        .suffix(".jsonc")
        .tempfile_in(client.home().dir());
    let mut draft = draft.context("cannot write in the state directory")?.into_temp_path();
    fs::write(&draft, &old.text)?;
    let saved = async {
        let text = until_valid(&draft)?;
        if text == old.text {
            return Ok(old.clone());
        }
        stored::replace(&client, &scope, old.version, text).await
    };
    match saved.await {
        Ok(policy) if policy.version == old.version && !format.json => {
            output::print("Nothing changed.")
        }
        Ok(policy) => {
            let warnings = byleave_policy::lint(file::read(&draft)?.as_bytes())?;
            stored::report(&policy, Path::new("policy"), &warnings, format)
        }
        Err(error) if fs::read_to_string(&draft).is_ok_and(|text| text == old.text) => Err(error),
        Err(error) => {
            draft.disable_cleanup(true);
            Err(error.context(format!(
                "the policy stays as it was, and your text is in {}",
                draft.display()
            )))
        }
    }
}

/// Opens the editor, and at a terminal offers it again while the text is invalid.
fn until_valid(draft: &Path) -> Result<String> {
    loop {
        open_editor(draft)?;
        let text = file::read(draft)?;
        match byleave_policy::lint(text.as_bytes()) {
            Ok(_) => return Ok(text),
            Err(error) if io::stdin().is_terminal() => {
                output::complain(&text::line(&format!("{error}. Edit it again? [Y/n]")));
                let mut answer = String::new();
                let has_answered = io::stdin().read_line(&mut answer)? > 0;
                ensure!(has_answered && !answer.trim().starts_with(['n', 'N']), error);
            }
            Err(error) => return Err(error.into()),
        }
    }
}

fn open_editor(file: &Path) -> Result<()> {
    let editor = ["VISUAL", "EDITOR"].into_iter().find_map(byleave_state::env);
    let editor = editor.unwrap_or_else(|| "vi".to_owned());
    // As for git, the variable is a shell command, such as `code --wait`.
    let mut shell = Command::new("/bin/sh");
    let status = shell.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file).status()?;
    ensure!(status.success(), "the editor `{editor}` failed; name yours in EDITOR");
    Ok(())
}
