//! Keeps a command's Unix sockets to themselves, where the kernel can: from Linux 7.1 on.

use landlock::{
    AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope,
};

/// Lets this thread, and all that it starts, reach only the Unix sockets that they make.
/// `None` if the kernel cannot ensure that.
pub fn keep_inside() -> Option<()> {
    let rules = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let rules = rules.handle_access(AccessFs::ResolveUnix | AccessFs::Refer).ok()?;
    let rules = rules.scope(Scope::AbstractUnixSocket).ok()?.create().ok()?;
    // Any set of rules on files would otherwise forbid moves between directories.
    let rules = rules.add_rule(PathBeneath::new(PathFd::new("/").ok()?, AccessFs::Refer)).ok()?;
    (rules.restrict_self().ok()?.ruleset == RulesetStatus::FullyEnforced).then_some(())
}
