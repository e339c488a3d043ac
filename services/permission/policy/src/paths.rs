//! Paths as text. Nothing here looks at a disk.

/// Appends a relative path, keeping `..` for the disk to resolve. An absolute path stands alone.
pub(crate) fn join(base: &str, path: &str) -> String {
    let base = if path.starts_with('/') { "" } else { base };
    let mut joined = String::with_capacity(base.len() + path.len() + 2);
    for piece in [base, path] {
        let piece = piece.trim_matches('/');
        // Most pieces have nothing to take out.
        if piece.is_empty()
            || piece.starts_with('.')
            || piece.contains("//")
            || piece.contains("/.")
        {
            components(piece).for_each(|component| joined.extend(["/", component]));
        } else {
            joined.extend(["/", piece]);
        }
    }
    if joined.is_empty() {
        joined.push('/');
    }
    joined
}

fn components(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/']).filter(|component| !matches!(*component, "" | "."))
}

/// Collapses `.` and `..` without regard to symlinks.
pub fn normalise(path: &str) -> String {
    let absolute = path.starts_with('/');
    if absolute && !path.contains("..") {
        return join("", path);
    }
    let mut kept = Vec::new();
    for component in components(path) {
        match (component, kept.last()) {
            ("..", None) if absolute => {}
            ("..", Some(&last)) if last != ".." => drop(kept.pop()),
            _ => kept.push(component),
        }
    }
    match (absolute, kept.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".to_owned(),
        (false, joined) => joined,
    }
}

/// Whether a path has a `..` component.
pub(crate) fn climbs(path: &str) -> bool {
    path.contains("..") && path.split('/').any(|component| component == "..")
}

/// What follows `directory` in `path`: empty for the directory itself, `None` if it is elsewhere.
pub fn below<'a>(directory: &str, path: &'a str) -> Option<&'a str> {
    if directory.is_empty() || path.is_empty() {
        return None;
    }
    match path.strip_prefix(directory.trim_end_matches('/'))? {
        "" => Some(""),
        rest => rest.strip_prefix('/'),
    }
}

/// The relative path from one normalised absolute path to another.
pub(crate) fn relative(from: &str, to: &str) -> String {
    let shared = components(from).zip(components(to)).take_while(|(a, b)| a == b).count();
    let up = components(from).skip(shared).map(|_| "..");
    up.chain(components(to).skip(shared)).collect::<Vec<_>>().join("/")
}

/// The last component.
pub fn basename(path: &str) -> &str {
    path.trim_end_matches('/').rsplit(['/']).next().unwrap_or(path)
}

/// What follows a leading `~`, `$HOME` or `${HOME}` segment, with its slash.
pub fn after_home(text: &str) -> Option<&str> {
    let rest = ["~", "$HOME", "${HOME}"].iter().find_map(|home| text.strip_prefix(home))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

/// Expands a leading home segment, to `~` when the home is not known.
pub(crate) fn expand_home(text: &str, home: &str) -> String {
    match after_home(text) {
        Some(rest) => format!("{}{rest}", if home.is_empty() { "~" } else { home }),
        None => text.to_owned(),
    }
}

/// Writes a path below `home` with `~`, which is how compiled patterns name it.
pub(crate) fn abbreviate_home(path: &str, home: &str) -> Option<String> {
    below(home, path)
        .map(|rest| if rest.is_empty() { "~".to_owned() } else { ["~/", rest].concat() })
}

/// The path that a `file:` URL names.
pub(crate) fn from_file_url(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_at_checked(5)?;
    if !scheme.eq_ignore_ascii_case("file:") {
        return None;
    }
    let path = match rest.strip_prefix("//") {
        Some(authority) if !authority.starts_with('.') => authority.get(authority.find('/')?..)?,
        Some(relative) => relative,
        None => rest,
    };
    let path = path.split(['?', '#']).next()?;
    Some(percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned())
}

/// Escapes text for the `glob` crate's syntax.
pub(crate) fn push_glob_literal(glob: &mut String, text: &str) {
    for character in text.chars() {
        match character {
            '*' | '?' | '[' | ']' => glob.extend(['[', character, ']']),
            _ => glob.push(character),
        }
    }
}
