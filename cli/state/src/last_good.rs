//! A copy of the settings file from when it last had no mistake.

use crate::Home;

const COPY: &str = "last-good-config";

/// Brings the copy up to date. One that cannot be is removed, so that older settings never return.
pub fn keep(home: &Home, text: &str) {
    let copy = format!("{}{text}", heading(home));
    if home.read(COPY).ok().flatten().as_deref() != Some(copy.trim())
        && home.write(COPY, &copy).is_err()
    {
        let _ = home.remove(COPY);
    }
}

/// The copy, if it is of the file that is in use now.
pub fn text(home: &Home) -> Option<String> {
    let copy = home.read(COPY).ok()?? + "\n";
    copy.strip_prefix(&heading(home)).map(str::to_owned)
}

fn heading(home: &Home) -> String {
    let file = home.settings_file();
    format!("# {:?} when it last had no mistake\n", std::path::absolute(&file).unwrap_or(file))
}
