//! The top-level keys.

use std::collections::BTreeMap;
use std::time::Duration;

use super::json::{Fault, Field};
use super::{CommandEffect, Effects, GrantLimits, GrantReach, PolicyFile, ShellTool, permission};

const KEYS: &[&str] = &[
    "permission",
    "yoloMode",
    "shellTools",
    "commandEffects",
    "piInfrastructureReadPaths",
    "authorizerChain",
    "promptTimeoutMs",
    "grantLimits",
    "$schema",
];
// These style pi's own dialog and log. They are checked, so a file is valid in both places.
const INERT_FLAGS: &[&str] = &["debugLog", "permissionReviewLog", "doublePressToConfirm"];
const INERT_NUMBERS: &[&str] = &[
    "toolInputPreviewMaxLength",
    "toolTextSummaryMaxLength",
    "forwardingTimeoutMs",
    "promptMaxRows",
    "promptFieldMaxWidth",
    "reviewLogFieldMaxWidth",
];
const DIALOG_KEYS: &[&str] =
    &["approve", "approveSession", "approveSessionBoth", "deny", "denyWithReason"];

pub(super) fn read(top: Field) -> Result<PolicyFile, Fault> {
    let mut file = PolicyFile::default();
    for field in top.members()? {
        match field.key {
            "permission" => file.surfaces = permission::read(field)?,
            "yoloMode" => file.yolo = Some(field.boolean()?),
            "shellTools" => file.shell_tools = by_name(field, shell_tool)?,
            "commandEffects" => file.command_effects = by_name(field, command_effect)?,
            "piInfrastructureReadPaths" => file.infrastructure_read_paths = Some(field.names()?),
            "authorizerChain" => file.authorizer_chain = Some(field.names()?),
            "promptTimeoutMs" => {
                file.prompt_timeout = Some(Duration::from_millis(field.positive_integer()?));
            }
            "grantLimits" => file.grant_limits = Some(grant_limits(field)?),
            _ => check_inert(field)?,
        }
    }
    Ok(file)
}

fn grant_limits(field: Field) -> Result<GrantLimits, Fault> {
    let mut limits =
        GrantLimits { reach: GrantReach::Project, max_age: None, custom_patterns: true };
    for member in field.members()? {
        match member.key {
            "scope" => {
                limits.reach = match member.one_of(&["none", "run", "project"])? {
                    "none" => GrantReach::None,
                    "run" => GrantReach::Run,
                    _ => GrantReach::Project,
                };
            }
            "maxSeconds" => limits.max_age = Some(Duration::from_secs(member.positive_integer()?)),
            "customPatterns" => limits.custom_patterns = member.boolean()?,
            _ => return Err(member.unknown_key(&["scope", "maxSeconds", "customPatterns"])),
        }
    }
    Ok(limits)
}

fn check_inert(field: Field) -> Result<(), Fault> {
    match field.key {
        "$schema" => field.string().map(drop),
        "promptNotifications" => {
            field.items()?.try_for_each(|item| item.one_of(&["bell", "osc9", "osc777"]).map(drop))
        }
        "permissionDialogKeys" => field.members()?.into_iter().try_for_each(dialog_key),
        key if INERT_FLAGS.contains(&key) => field.boolean().map(drop),
        key if INERT_NUMBERS.contains(&key) => field.positive_integer().map(drop),
        _ => Err(field.unknown_key(KEYS)),
    }
}

fn dialog_key(field: Field) -> Result<(), Fault> {
    if !DIALOG_KEYS.contains(&field.key) {
        return Err(field.unknown_key(DIALOG_KEYS));
    }
    match field.string()?.chars().count() {
        1 => Ok(()),
        _ => Err(field.mistyped("one character")),
    }
}

fn by_name<T>(
    field: Field,
    read: fn(Field) -> Result<T, Fault>,
) -> Result<BTreeMap<String, T>, Fault> {
    field.members()?.into_iter().map(|member| Ok((member.key.to_owned(), read(member)?))).collect()
}

fn shell_tool(field: Field) -> Result<ShellTool, Fault> {
    let (mut command, mut workdir_argument) = (None, None);
    for member in field.members()? {
        match member.key {
            "commandArgument" => command = Some(member.name()?),
            "workdirArgument" => workdir_argument = Some(member.name()?),
            _ => return Err(member.unknown_key(&["commandArgument", "workdirArgument"])),
        }
    }
    let command_argument = command.ok_or_else(|| {
        let message = format!("`{}` has no `commandArgument`", field.key);
        field.fault(message, "name the input field that holds the command")
    })?;
    Ok(ShellTool { command_argument, workdir_argument })
}

fn command_effect(field: Field) -> Result<CommandEffect, Fault> {
    let mut declared = CommandEffect::default();
    for member in field.members()? {
        match member.key {
            "effects" => declared.effects = Some(effects(member)?),
            "unlessOption" => declared.unless_option = member.names()?,
            "subcommands" => declared.subcommands = by_name(member, command_effect)?,
            _ => return Err(member.unknown_key(&["effects", "unlessOption", "subcommands"])),
        }
    }
    Ok(declared)
}

fn effects(field: Field) -> Result<Effects, Fault> {
    let items = if field.string().is_ok() { vec![field] } else { field.items()?.collect() };
    let mut effects = Effects::default();
    for item in items {
        match item.one_of(&["read", "write"])? {
            "read" => effects.read = true,
            _ => effects.write = true,
        }
    }
    Ok(effects)
}
