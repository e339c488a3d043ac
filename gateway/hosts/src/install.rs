//! The files that `byleave install` edits.

use std::path::PathBuf;

/// One of a host's settings files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SettingsFile {
    /// Where it is.
    pub path: PathBuf,
    /// What it holds, or `None` if there is no such file.
    pub text: Option<String>,
}

/// A settings file that cannot be edited without losing something.
#[derive(Debug, thiserror::Error)]
#[error("{} is left as it is, since {problem}; fix it first", path.display())]
pub struct SettingsError {
    path: PathBuf,
    problem: String,
}

impl SettingsFile {
    /// Replaces or removes a file that is all byleave's, and so starts with `header`.
    pub(crate) fn replace(
        &mut self,
        header: &str,
        text: Option<String>,
    ) -> Result<(), SettingsError> {
        self.edit(|text| match text.is_empty() || text.starts_with(header) {
            true => Ok(text.to_owned()),
            false => Err("byleave did not write it".into()),
        })?;
        self.text = text;
        Ok(())
    }

    /// Edits the text without its byte-order mark and with plain line ends, and puts those back.
    pub fn edit(
        &mut self,
        edit: impl FnOnce(&str) -> Result<String, String>,
    ) -> Result<(), SettingsError> {
        let saved = self.text.as_deref().unwrap_or_default();
        let plain = saved.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let edited =
            edit(&plain).map_err(|problem| SettingsError { path: self.path.clone(), problem })?;
        if edited != plain {
            let mark = if saved.starts_with('\u{feff}') { "\u{feff}" } else { "" };
            let edited = if saved.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited };
            self.text = Some(format!("{mark}{edited}"));
        }
        Ok(())
    }
}
