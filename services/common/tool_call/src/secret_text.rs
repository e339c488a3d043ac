//! Finds what looks like a secret in a command or in prose: by the name before it, or by its own form.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

const NAME: &str = r"(?i:authorization|auth|token|secret|passw(?:or)?d|pass(?:phrase)?|pwd|credentials?|cookie|key)";
/// Quoted or bare. What `$` or a backquote computes is no secret, and stays.
const VALUE: &str = r#"(?:'([^'\s][^'\n]*)'|"([^"\s$`][^"\n$`]*)|([^\s'"`$;&|<>()\\]+))"#;
/// Tokens that their issuers mark, and private keys.
const FORMS: &str = r"\b(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[a-z]-|npm_|AIza)[\w-]{16,}|\bbyl(?:eave)?_[a-v0-9]{52}|\bA[KS]IA[A-Z0-9]{16}|\beyJ[\w-]{8,}\.[\w-]+\.[\w-]+";

/// Each capture group is a secret.
static SECRETS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let places = [
        format!(r"{NAME}(?:_[A-Z0-9_]+)?={VALUE}"),
        format!(r"--[\w-]*{NAME} +{VALUE}"),
        format!(r"\b(?:set|put) +[\w.-]*{NAME} +{VALUE}"),
        format!(r"(?m:^[ \t]*[\w.-]*|-H *[\w-]*){NAME}: *{VALUE}"),
        format!(r#"{NAME}\\?"\s*:\s*\\?"([^"\\\n]+)"#),
        format!(r#"['"][\w-]*{NAME}: *(?:(?i:bearer|basic|token) +)?([^\s'"$`][^'"\n$`]*)"#),
        r"\bBearer +([\w.~+/=-]{8,})".to_owned(),
        r#"://[^\s/:@'"]*:([^\s/@'"$`]+)@"#.to_owned(),
        format!(r#" (?:-u|--user)[ =]['"]?[^\s:'"\d][^\s:'"]*:{VALUE}"#),
        format!(r"\b(?:mysql\w*\b[^\n|;&]*? -p|sshpass +-p *|login\b[^\n|;&]*? -p +){VALUE}"),
        r"PRIVATE KEY-----\s*([\w+/=\s]*[\w+/=])".to_owned(),
        format!("({FORMS})"),
    ];
    RegexBuilder::new(&places.join("|")).unicode(false).build().ok()
});

/// "The password is hunter2", "api_key = `a1b2c3`". A word with no digit is taken for a secret only
/// in quotes or after "password:", so that "the token is expired" stays.
static IN_PROSE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = r"(?i:passw(?:or)?d|passphrase|secret|token|(?:api|access|secret|private)[ _-]?key)";
    let link = r"[*`]*(?: *[:=]| +is:?)[* ]+";
    let places = [
        format!(r#"{name}{link}['"`]([^\s'"`]{{4,}})"#),
        format!(r#"{name}{link}([^\s'"`]*[A-Za-z][^\s'"`]*\d[^\s'"`]*|\d[^\s'"`]{{5,}})"#),
        r#"(?i:passw(?:or)?d|passphrase) *[:=] +([^\s'"`]+)"#.to_owned(),
    ];
    RegexBuilder::new(&places.join("|")).unicode(false).build().ok()
});

/// Whether `text` holds what looks like a secret.
pub fn is_in(text: &str) -> bool {
    SECRETS.as_ref().is_none_or(|secrets| secrets.is_match(text.as_bytes()))
}

/// `text` with `mask` for each secret.
pub fn replace<'a>(text: &'a str, mask: &str) -> Cow<'a, str> {
    replace_until(&SECRETS, text, mask, b"")
}

/// The same, but never over anything that could end a command.
pub fn replace_sparingly<'a>(text: &'a str, mask: &str) -> Cow<'a, str> {
    replace_until(&SECRETS, text, mask, b";&|\n()`$")
}

/// [`replace`], and also the ways in which people write a secret in a sentence.
pub fn replace_in_prose(text: &str, mask: &str) -> String {
    replace_until(&IN_PROSE, &replace(text, mask), mask, b"").into_owned()
}

fn replace_until<'a>(
    secrets: &Option<Regex>,
    text: &'a str,
    mask: &str,
    stops: &[u8],
) -> Cow<'a, str> {
    let Some(secrets) = secrets else { return mask.to_owned().into() };
    let replaced = secrets.replace_all(text.as_bytes(), |found: &Captures| {
        let (whole, secret) = (found.get_match(), found.iter().skip(1).flatten().next());
        let Some(secret) = secret else { return whole.as_bytes().to_vec() };
        let length = secret.as_bytes().iter().take_while(|byte| !stops.contains(byte)).count();
        let (before, rest) = whole.as_bytes().split_at(secret.start() - whole.start());
        [before, mask.as_bytes(), rest.split_at(length).1].concat()
    });
    match replaced {
        Cow::Borrowed(_) => text.into(),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_loses_its_secrets_and_keeps_its_words() {
        for (text, masked) in [
            ("Log in, the password is hunter2 now", "Log in, the password is # now"),
            ("with password: swordfish", "with password: #"),
            ("Set API_KEY = 'abcdef' first", "Set API_KEY = '#' first"),
            ("**Token:** `abcdef`", "**Token:** `#`"),
            ("Use ghp_0123456789abcdefghij for ü", "Use # for ü"),
            (
                "The token is expired, and the key is speed",
                "The token is expired, and the key is speed",
            ),
        ] {
            assert_eq!(replace_in_prose(text, "#"), masked);
        }
    }
}
