//! Writes `docs/reference.md` from the protos' own comments.

use std::{env, fmt::Write, fs};

use byleave_proto::v1::Role;
use byleave_tests::tools;
use prost_reflect::{FieldDescriptor, FileDescriptor, Kind};

const HEAD: &str = "# API reference

<!-- Generated from proto/byleave by: BYLEAVE_REWRITE=1 cargo test --workspace reference:: -->

[API](api.md) has tokens, protocols, paging and errors. An RPC marked internal is refused to every token.
";

#[test]
fn the_reference_says_what_the_protos_do() {
    let (path, generated) = (tools::repository("docs/reference.md"), reference());
    if env::var_os("BYLEAVE_REWRITE").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == generated, "rewrite it as its head says");
}

fn reference() -> String {
    let pool = byleave_rpc::methods::descriptors().unwrap();
    let min_role = pool.get_extension_by_name("byleave.v1.min_role").unwrap();
    let ours = |name: &str| name.starts_with("byleave.");
    let mut page = HEAD.to_owned();
    for service in pool.services().filter(|service| ours(service.full_name())) {
        let file = service.parent_file();
        section(&mut page, "##", service.name(), &comment(&file, service.path()));
        page += "| RPC | Role | Takes | Returns | Does |\n|---|---|---|---|---|\n";
        for method in service.methods() {
            let number = method.options().get_extension(&min_role).as_enum_number().unwrap();
            let role = match Role::try_from(number).unwrap() {
                _ if service.package_name() != "byleave.v1" => "yours to serve".to_owned(),
                Role::Unspecified => "internal".to_owned(),
                role => role.to_string(),
            };
            let stream = if method.is_server_streaming() { "stream of " } else { "" };
            let (takes, returns) = (link(method.input().name()), link(method.output().name()));
            let cells = [code(method.name()), role, takes, format!("{stream}{returns}")];
            row(&mut page, &cells, &comment(&file, method.path()));
        }
    }
    page += "\n## Messages\n";
    let mut messages = Vec::from_iter(pool.all_messages().filter(|it| ours(it.full_name())));
    messages.sort_by_key(|message| message.name().to_owned());
    for message in messages.iter().filter(|message| !message.is_map_entry()) {
        let file = message.parent_file();
        section(&mut page, "###", message.name(), &comment(&file, message.path()));
        if message.fields().len() > 0 {
            page += "| Field | Type | Holds |\n|---|---|---|\n";
        }
        for field in message.fields() {
            row(&mut page, &[code(field.name()), kind(&field)], &comment(&file, field.path()));
        }
    }
    page += "\n## Enums\n";
    for choice in pool.all_enums().filter(|choice| ours(choice.full_name())) {
        let file = choice.parent_file();
        section(&mut page, "###", choice.name(), &comment(&file, choice.path()));
        page += "| Value | Means |\n|---|---|\n";
        for value in choice.values() {
            row(&mut page, &[code(value.name())], &comment(&file, value.path()));
        }
    }
    page.replace("\n\n\n", "\n\n")
}

fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let places = &file.file_descriptor_proto().source_code_info.as_ref().unwrap().location;
    let text = places.iter().find(|place| place.path == path).unwrap().leading_comments();
    Vec::from_iter(text.lines().map(|line| line.strip_prefix(' ').unwrap_or(line))).join("\n")
}

fn kind(field: &FieldDescriptor) -> String {
    let one = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            return format!("map to {}", kind(&entry.map_entry_value_field()));
        }
        Kind::Message(known) if known.package_name() == "google.protobuf" => known.name().into(),
        Kind::Message(message) => link(message.name()),
        Kind::Enum(choice) => link(choice.name()),
        scalar => format!("{scalar:?}"),
    };
    match field.containing_oneof().filter(|oneof| !oneof.is_synthetic()) {
        Some(oneof) => format!("{one}, one of `{}`", oneof.name()),
        None if field.is_list() => format!("list of {one}"),
        None => one,
    }
}

fn section(page: &mut String, level: &str, name: &str, text: &str) {
    write!(page, "\n{level} {name}\n\n{text}\n\n").unwrap();
}

fn row(page: &mut String, cells: &[String], text: &str) {
    let text = text.replace('\n', " ").replace('|', "\\|");
    writeln!(page, "| {} | {text} |", cells.join(" | ")).unwrap();
}

fn code(name: &str) -> String {
    format!("`{name}`")
}

fn link(name: &str) -> String {
    format!("[{name}](#{})", name.to_lowercase())
}
