//! The remotes in a repository's `config`. A line that git would refuse hides no other.

/// Each remote's name and URL, in the file's order.
pub fn remote_urls(config: &str) -> Vec<(String, String)> {
    let (mut remote, mut urls) = (None, Vec::new());
    for mut line in config.lines().map(str::trim) {
        if let Some((section, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']'))
        {
            let named = section.split_once([' ', '\t', '.']);
            let named = named.filter(|(kind, _)| kind.eq_ignore_ascii_case("remote"));
            (remote, line) = (named.map(|(_, name)| name.trim().trim_matches('"')), rest);
        }
        if let Some((name, (key, url))) = remote.zip(line.split_once('='))
            && key.trim().eq_ignore_ascii_case("url")
        {
            urls.push((name.to_owned(), value(url)));
        }
    }
    urls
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
