//! A git config file. A line that git would refuse hides no other.

/// Each key and value, in the file's order. A key is as `git config --list` prints it.
pub fn entries(config: &str) -> Vec<(String, String)> {
    let (mut prefix, mut entries) = (String::new(), Vec::new());
    for mut line in config.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some((section, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']'))
        {
            prefix = match section.split_once([' ', '\t', '.']) {
                Some((kind, name)) => {
                    format!("{}.{}", kind.to_ascii_lowercase(), name.trim().trim_matches('"'))
                }
                None => section.to_ascii_lowercase(),
            };
            line = rest;
        }
        if let Some((key, written)) = line.split_once('=') {
            entries.push((format!("{prefix}.{}", key.trim().to_ascii_lowercase()), value(written)));
        }
    }
    entries
}

/// Each remote's name and URL, in the file's order.
pub(super) fn remote_urls(config: &str) -> Vec<(String, String)> {
    let named = |(key, url): (String, String)| {
        Some((key.strip_prefix("remote.")?.strip_suffix(".url")?.to_owned(), url))
    };
    entries(config).into_iter().filter_map(named).collect()
}

/// A value without its quotes, escapes and comment.
fn value(written: &str) -> String {
    let (mut value, mut is_quoted, mut chars) = (String::new(), false, written.chars());
    while let Some(c) = chars.next() {
        match c {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => break,
            '\\' => value.extend(chars.next()),
            _ => value.push(c),
        }
    }
    value.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_read_as_git_reads_them() {
        let config = "[core]\r\n\turl = no\r\n[Remote \"up.stream\"]\r\n\tURL = a ; why\r\n\
                      # url = no\n\tpushurl = no\n\nnonsense\n[remote.origin] url=\"b#1\"\n\
                      [submodule \"lib\"]\nurl = no\n";
        let expected = [("up.stream", "a"), ("origin", "b#1")];
        assert_eq!(remote_urls(config), expected.map(|(name, url)| (name.into(), url.into())));
    }
}
