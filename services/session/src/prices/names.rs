//! The names under which a model's price may be kept.

/// A name as it is stored.
pub fn key(model: &str) -> String {
    model.trim().to_lowercase().replace(char::is_control, "")
}

/// The name itself, then without its provider, then without its date. No other prefix matches: a
/// model's successor may cost anything.
pub fn candidates(model: &str) -> [String; 3] {
    let whole = key(model);
    let name = whole.rsplit('/').next().unwrap_or_default();
    let name = name.rsplit("anthropic.").next().unwrap_or_default();
    let name = name.split(['[', '@']).next().unwrap_or_default();
    let name =
        ["-v1:0", "-v2:0", "-v1"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
    // Some providers write Claude's versions with a dot.
    let name = if name.starts_with("claude-") { name.replace('.', "-") } else { name.to_owned() };
    let undated = undated(&name).to_owned();
    [whole, name, undated]
}

fn undated(name: &str) -> &str {
    let without = |shape: &str| {
        let (start, end) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let fits = |(have, want): (u8, u8)| have == want || (want == b'#' && have.is_ascii_digit());
        end.bytes().zip(shape.bytes()).all(fits).then_some(start)
    };
    ["-20######", "-20##-##-##", "-latest"].into_iter().find_map(without).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_and_a_date_go_and_a_version_stays() {
        for model in [
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "anthropic/Claude-Sonnet-4.5",
            "claude-sonnet-4-5@20250929",
            "claude-sonnet-4-5[1m]",
        ] {
            assert_eq!(candidates(model)[2], "claude-sonnet-4-5", "{model}");
        }
        assert_eq!(candidates("openai/gpt-5.5-2026-04-23")[1..], ["gpt-5.5-2026-04-23", "gpt-5.5"]);
        assert_eq!(candidates("claude-opus-5-9")[2], "claude-opus-5-9");
    }
}
