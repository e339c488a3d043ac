//! The awk and sed programs that plainly do no more than print.

use super::words;

/// Whether an awk program has no way to run a command or open a file.
pub(super) fn awk_only_prints(program: &str) -> bool {
    !["system", "getline", "ENVIRON", "ARGV", "@", "|", ">", "\\\n"]
        .iter()
        .any(|way| program.contains(way))
}

/// Whether each `$` in an awk program names a field, as `$1` and `$NF` do.
pub(super) fn awk_is_spelt_out(program: &str) -> bool {
    program.split('$').skip(1).all(|after| {
        let name = after.split(|next: char| !next.is_alphanumeric() && next != '_').next();
        name == Some("NF")
            || after.starts_with(|next: char| next.is_ascii_digit())
            || after.starts_with("(NF")
            || !words::is_computed(&["$", after].concat())
    })
}

/// Whether a sed script selects lines by number, or is one substitution with ordinary flags.
pub(super) fn sed_only_prints(script: &str) -> bool {
    if script.chars().all(|next| next.is_ascii_digit() || ",;+ pq".contains(next)) {
        return true;
    }
    let Some(delimiter) = script.strip_prefix('s').and_then(|rest| rest.chars().next()) else {
        return false;
    };
    // An escape or a bracket could hide a delimiter.
    let hides = |part: &str| part.ends_with('\\') || part.rfind('[') > part.rfind(']');
    match script.split(delimiter).collect::<Vec<_>>().as_slice() {
        ["s", pattern, replacement, flags] => {
            !hides(pattern)
                && !hides(replacement)
                && !script.contains('\n')
                && !words::is_computed(script)
                && flags.chars().all(|flag| flag.is_ascii_digit() || "gpiI".contains(flag))
        }
        _ => false,
    }
}
