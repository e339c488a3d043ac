//! Reads each tool's input: which field is a command, a path or a name.

use serde_json::Value;

use byleave_tool_call::{CallRef, Tool, field};

use super::foreign::{self, Looks};
use super::network;
use crate::access::Access;
use crate::findings::{
    Analysis, Certainty, FileTool, Location, McpTarget, PathUse, SearchUse, Subject,
};
use crate::limits::MAX_PATH_BYTES;
use crate::{
    Action, Cause, LimitError, Policy, Traversal, braces, built_in, paths, programs, shell,
};

enum Problem {
    /// The field that is missing or mistyped.
    Field(String),
    Limit(LimitError),
}

struct Reader<'a> {
    policy: &'a Policy,
    call: CallRef<'a>,
    cwd: &'a str,
    analysis: &'a mut Analysis,
}

pub(super) fn analyse(
    policy: &Policy,
    call: CallRef,
    cwd: &str,
    analysis: &mut Analysis,
) -> Result<(), LimitError> {
    let mut reader = Reader { policy, call, cwd, analysis };
    let why = match reader.read() {
        Err(Problem::Limit(limit)) => return Err(limit),
        Err(Problem::Field(name)) => format!("its `{name}` is missing or cannot be read"),
        Ok(()) if cwd.starts_with('/') => return Ok(()),
        Ok(()) => "its directory is not an absolute path".to_owned(),
    };
    // A tool that is denied outright stays denied, however it is called.
    if reader.analysis.findings.is_empty() {
        reader.analysis.push(Subject::Tool(call.tool.to_owned()), None);
    }
    reader.concern(call.tool, Action::Ask, Cause::Unreadable, &why);
    Ok(())
}

fn required<'a>(input: &'a Value, name: &str) -> Result<&'a str, Problem> {
    input.get(name).and_then(Value::as_str).ok_or_else(|| Problem::Field(name.to_owned()))
}

fn optional<'a>(input: &'a Value, name: &str) -> Result<Option<&'a str>, Problem> {
    match input.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(_) => {
            required(input, name).map(|text| Some(text).filter(|text| !text.trim().is_empty()))
        }
    }
}

fn list<'a>(input: &'a Value, name: &str) -> Result<&'a Vec<Value>, Problem> {
    let items = input.get(name).and_then(Value::as_array).filter(|items| !items.is_empty());
    items.ok_or_else(|| Problem::Field(name.to_owned()))
}

impl Reader<'_> {
    fn read(&mut self) -> Result<(), Problem> {
        let CallRef { tool, input } = self.call;
        if let Some(alias) = self.policy.shell_tools.get(tool) {
            self.restrict_by_own_name();
            return self.shell(&alias.command_argument, alias.workdir_argument.as_deref());
        }
        if let Some(url) = input.pointer("/ws/url") {
            self.restrict_by_name(Tool::WebFetch.name());
            if self.policy.rules.network.is_written {
                let url = url.as_str().unwrap_or_default().to_owned();
                self.analysis.push(Subject::Fetch(vec![url]), None);
            }
        }
        match self.call.known_tool() {
            Some(Tool::Bash) if input.get(field::POWERSHELL).is_some() => self.powershell(),
            Some(Tool::Bash) => {
                let unconfined = input.get(field::DISABLE_SANDBOX);
                self.analysis.can_confine = self.analysis.safeguards.sandbox;
                self.analysis.asks_outside =
                    unconfined.is_some_and(|it| !it.is_null() && *it != false);
                self.shell(field::COMMAND, Some(field::WORKDIR))
            }
            Some(Tool::Read) => self.file(input, field::PATH, FileTool::Read),
            Some(Tool::Write) => self
                .file(input, field::PATH, FileTool::Write)
                .and(required(input, field::CONTENT).map(drop)),
            Some(Tool::Edit) => self.edit(),
            Some(Tool::Grep) => self.search(FileTool::Grep),
            Some(Tool::Find) => self.search(FileTool::Find),
            Some(Tool::Ls) => self.search(FileTool::Ls),
            Some(Tool::Delete) => {
                self.restrict_by_own_name().file(input, field::PATH, FileTool::Write)
            }
            Some(Tool::Rename) => self.restrict_by_own_name().rename(input),
            Some(Tool::NotebookEdit) => {
                self.restrict_by_own_name().file(input, field::PATH, FileTool::Edit)
            }
            Some(Tool::Patch) => self.restrict_by_own_name().patch(),
            Some(Tool::Skill) => {
                let name = required(input, field::NAME)?.trim().to_owned();
                self.analysis.push(Subject::Skill(name), None);
                Ok(())
            }
            Some(Tool::Mcp) => self.mcp(),
            Some(Tool::WebFetch) => {
                self.analysis.push(Subject::Fetch(network::urls(input)), None);
                self.foreign_input(input);
                required(input, field::URL).map(drop)
            }
            Some(Tool::Network) => {
                let connection =
                    network::connection(input).map_err(|name| Problem::Field(name.to_owned()))?;
                self.analysis.push(Subject::Connection(connection), None);
                Ok(())
            }
            Some(Tool::WebSearch | Tool::Task | Tool::Todo) | None => {
                self.other_tool();
                Ok(())
            }
        }
    }

    /// A tool that rules match only by its name.
    fn other_tool(&mut self) {
        let CallRef { tool, input } = self.call;
        let target = McpTarget::of_tool_name(tool);
        self.analysis
            .push(target.map_or_else(|| Subject::Tool(tool.to_owned()), Subject::Mcp), None);
        self.foreign_input(input);
    }

    /// A tool that is evaluated as another is still subject to a deny or ask on its own name.
    fn restrict_by_own_name(&mut self) -> &mut Self {
        self.restrict_by_name(self.call.tool);
        self
    }

    fn restrict_by_name(&mut self, tool: &str) {
        let rule = self.policy.rules.other_tool(tool).filter(|_| tool != Tool::Bash.name());
        if rule.is_some_and(|rule| rule.action != Action::Allow) {
            self.analysis.push(Subject::Tool(tool.to_owned()), None);
        }
    }

    fn shell(&mut self, command: &str, workdir: Option<&str>) -> Result<(), Problem> {
        let input = self.call.input;
        let command = required(input, command)?;
        let workdir = workdir.map_or(Ok(None), |name| optional(input, name));
        let directory = match workdir {
            Ok(Some(workdir)) => {
                paths::join(self.cwd, &paths::expand_home(workdir, &self.analysis.home))
            }
            _ => paths::join(self.cwd, ""),
        };
        if let Ok(Some(_)) = workdir {
            self.path(&format!("{directory}/"), Access::Inspect, Certainty::Certain, None);
        }
        shell::analyse(self.policy, command, directory, self.analysis).map_err(Problem::Limit)?;
        workdir.map(drop)
    }

    /// Analyses PowerShell as bash, so that denies apply. It always at least asks.
    fn powershell(&mut self) -> Result<(), Problem> {
        let command = required(self.call.input, field::COMMAND)?;
        self.restrict_by_name("PowerShell");
        self.concern(command, Action::Ask, Cause::Unreadable, "byleave cannot read PowerShell");
        self.shell(field::COMMAND, None)?;
        // In PowerShell a backtick escapes, and a backslash separates directories.
        let (plain, known) =
            (command.replace('`', "").replace('\\', "/"), self.analysis.findings.len());
        if plain != command {
            shell::analyse(self.policy, &plain, paths::join(self.cwd, ""), self.analysis)
                .map_err(Problem::Limit)?;
            self.analysis.findings.iter_mut().skip(known).for_each(|finding| finding.span = None);
        }
        Ok(())
    }

    fn edit(&mut self) -> Result<(), Problem> {
        let input = self.call.input;
        self.file(input, field::PATH, FileTool::Edit)?;
        let replacement =
            |edit| required(edit, field::OLD_TEXT).and(required(edit, field::NEW_TEXT)).map(drop);
        replacement(input).or_else(|_| list(input, field::EDITS)?.iter().try_for_each(replacement))
    }

    fn patch(&mut self) -> Result<(), Problem> {
        // Every file is analysed before a malformed one is reported, so a deny still denies.
        let results: Vec<_> =
            list(self.call.input, field::FILES)?.iter().map(|file| self.patch_file(file)).collect();
        results.into_iter().collect()
    }

    fn rename(&mut self, input: &Value) -> Result<(), Problem> {
        // What a file holds can be read under its new name.
        if let Ok(from) = required(input, field::PATH) {
            self.path(from, Access::Read, Certainty::Certain, None);
        }
        self.file(input, field::PATH, FileTool::Write).and(self.file(
            input,
            field::TO,
            FileTool::Write,
        ))
    }

    fn patch_file(&mut self, file: &Value) -> Result<(), Problem> {
        let action = required(file, field::ACTION).unwrap_or_default();
        self.file(
            file,
            field::PATH,
            if action == "update" { FileTool::Edit } else { FileTool::Write },
        )?;
        if action == "update" {
            // Some hosts have no other way to write, so a deny on `write` holds here too.
            self.path(required(file, field::PATH)?, Access::Write, Certainty::Certain, None);
        }
        if optional(file, field::TO)?.is_some() {
            self.rename(file)?;
        }
        match action {
            "add" | "update" | "delete" => Ok(()),
            _ => Err(Problem::Field(field::ACTION.to_owned())),
        }
    }

    fn file(&mut self, input: &Value, name: &str, tool: FileTool) -> Result<(), Problem> {
        let path = optional(input, name)?.ok_or_else(|| Problem::Field(name.to_owned()))?;
        self.path(path, access_of(tool), Certainty::Certain, Some(tool));
        Ok(())
    }

    fn search(&mut self, tool: FileTool) -> Result<(), Problem> {
        let input = self.call.input;
        let root = optional(input, field::PATH)?.unwrap_or("./");
        self.path(root, access_of(tool), Certainty::Certain, Some(tool));
        let filter = match tool {
            FileTool::Grep => required(input, field::PATTERN).and(optional(input, field::GLOB))?,
            FileTool::Find => Some(required(input, field::PATTERN)?),
            _ => None,
        };
        if filter.is_some_and(|filter| filter.len() > MAX_PATH_BYTES) {
            return Err(Problem::Field(field::GLOB.to_owned()));
        }
        if tool == FileTool::Grep {
            let obeys_ignores = input.get(field::NO_IGNORE).is_none_or(|value| *value == false);
            self.recursive(root, programs::host_search(filter, obeys_ignores), Some(tool));
        }
        let Some(filter) = filter.filter(|filter| !filter.starts_with('!')) else { return Ok(()) };
        let root = paths::join(self.cwd, &self.expand_path(root));
        // Some hosts take a list of globs.
        let filters = braces::expand_braces(filter);
        let listed = filters
            .iter()
            .filter(|filter| filter.contains([',', ' ']))
            .flat_map(|list| list.split([',', ' ']));
        for filter in filters.iter().map(String::as_str).chain(listed) {
            // A filter such as `../x/*` moves the search.
            let filter = paths::expand_home(filter, &self.analysis.home);
            let fixed = filter.split(['*', '?', '[']).next().unwrap_or_default();
            if let Some((directory, _)) = fixed.rsplit_once('/') {
                let directory = paths::join(&root, &format!("{directory}/")) + "/";
                self.path(&directory, access_of(tool), Certainty::Certain, Some(tool));
            }
            if tool == FileTool::Grep {
                for name in Location::filtered(&root, &filter) {
                    self.analysis.push(Subject::Path(PathUse::new(name, Access::Read)), None);
                }
            }
        }
        Ok(())
    }

    fn recursive(&mut self, root: &str, traversal: Traversal, tool: Option<FileTool>) {
        let root = paths::join(self.cwd, &self.expand_path(root));
        // Hosts differ on whether `..` is collapsed before links are followed.
        let collapsed = paths::climbs(&root).then(|| paths::normalise(&root));
        for root in collapsed.into_iter().chain([root]).filter(|it| it.len() <= MAX_PATH_BYTES) {
            let used = SearchUse::new(
                &self.policy.watch_digest,
                Location::Disk(root),
                self.cwd,
                traversal.clone(),
            );
            if let Some(used) = used {
                self.analysis.push(Subject::Search(Box::new(SearchUse { tool, ..used })), None);
            }
        }
    }

    fn mcp(&mut self) -> Result<(), Problem> {
        let input = self.call.input;
        let target =
            McpTarget::of_input(input).ok_or_else(|| Problem::Field(field::TOOL.to_owned()))?;
        self.analysis.push(Subject::Mcp(target), None);
        for arguments in [field::ARGUMENTS, field::ARGS].iter().filter_map(|name| input.get(name)) {
            let decoded = arguments.as_str().and_then(|json| serde_json::from_str(json).ok());
            self.foreign_input(decoded.as_ref().unwrap_or(arguments));
        }
        Ok(())
    }

    /// Input of unknown shape. `path` and `paths` are paths, and any other value may be one.
    fn foreign_input(&mut self, input: &Value) {
        let listed = || list(input, field::PATHS).into_iter().flatten().filter_map(Value::as_str);
        for path in optional(input, field::PATH).into_iter().flatten().chain(listed()) {
            self.path(path, Access::Unknown, Certainty::Certain, None);
        }
        // A tool that reads many files takes directories and globs for them.
        for entry in listed().filter(|entry| entry.len() <= MAX_PATH_BYTES) {
            let fixed = entry.split(['*', '?', '[', '{']).next().unwrap_or_default();
            let (root, glob) = match fixed.rfind('/') {
                _ if fixed == entry => (entry, ""),
                Some(slash) => entry.split_at(slash + 1),
                None => ("./", entry),
            };
            let glob = Some(glob).filter(|glob| !glob.is_empty());
            self.recursive(root, programs::host_search(glob, false), None);
        }
        if self.call.known_tool().is_some_and(Tool::takes_prose) {
            return;
        }
        let mut pending = vec![("", input)];
        while let Some((key, value)) = pending.pop() {
            match value {
                Value::Array(items) => pending.extend(items.iter().map(|item| (key, item))),
                Value::Object(fields) => {
                    let fields = fields.iter().map(|(name, value)| (name.as_str(), value));
                    pending.extend(fields.filter(|(name, _)| !field::is_explanation(name)));
                }
                Value::String(text) => self.foreign_text(key, text.trim()),
                _ => {}
            }
        }
    }

    fn foreign_text(&mut self, key: &str, text: &str) {
        if text.len() > MAX_PATH_BYTES || text.contains(['\n', '\0']) {
            return;
        }
        if paths::from_file_url(text).is_some() {
            return self.path(text, Access::Read, Certainty::Certain, None);
        } else if built_in::names_service(text) && !text.contains(' ') {
            return self.concern(text, Action::Deny, Cause::BuiltIn, built_in::API_REASON);
        }
        match foreign::path_likeness(self.policy, key, text) {
            Some(Looks::Path) => self.path(text, Access::Unknown, Certainty::Field, None),
            Some(Looks::RestrictedName) => {
                self.path(text, Access::Unknown, Certainty::BuiltInOnly, None);
                self.path(text, Access::Unknown, Certainty::FieldIfExists, None);
            }
            None if text.starts_with(['~', '$']) => {
                self.path(text, Access::Unknown, Certainty::BuiltInOnly, None);
            }
            None => {}
        }
    }

    /// A path as hosts read it.
    fn expand_path(&self, path: &str) -> String {
        let unquoted = |quote: char| path.trim().strip_prefix(quote)?.strip_suffix(quote);
        let path = unquoted('"').or_else(|| unquoted('\'')).unwrap_or(path.trim());
        let path = path.strip_prefix('@').unwrap_or(path);
        let state =
            ["$BYLEAVE_HOME", "${BYLEAVE_HOME}"].iter().find_map(|name| path.strip_prefix(name));
        match state {
            Some(rest) if !self.analysis.state_dir.is_empty() => {
                format!("{}{rest}", self.analysis.state_dir)
            }
            _ => paths::from_file_url(path)
                .unwrap_or_else(|| paths::expand_home(path, &self.analysis.home)),
        }
    }

    fn path(&mut self, typed: &str, access: Access, certainty: Certainty, tool: Option<FileTool>) {
        let path = self.expand_path(typed);
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            return self.concern(
                self.call.tool,
                Action::Ask,
                Cause::Unreadable,
                "its path is not a valid one",
            );
        }
        let location = Location::of(&path, Some(self.cwd), &self.analysis.home);
        // Hosts differ: some collapse `..` before following links, and some take `@x` literally.
        let collapsed = match &location {
            Location::Disk(absolute) if paths::climbs(absolute) => {
                Some((Location::Disk(paths::normalise(absolute)), certainty))
            }
            _ => None,
        };
        let literal = (path != typed && certainty == Certainty::Certain)
            .then(|| (Location::Disk(paths::join(self.cwd, typed)), Certainty::IfExists));
        for (location, certainty) in
            [(location, certainty)].into_iter().chain(collapsed).chain(literal)
        {
            let as_directory = path.ends_with('/');
            let used = PathUse { certainty, tool, as_directory, ..PathUse::new(location, access) };
            self.analysis.push(Subject::Path(used), None);
        }
    }

    fn concern(&mut self, value: &str, action: Action, cause: Cause, why: &str) {
        let (surface, value, why) = (self.call.tool.to_owned(), value.to_owned(), why.to_owned());
        self.analysis.push(Subject::Concern { surface, value, action, cause, why }, None);
    }
}

fn access_of(tool: FileTool) -> Access {
    match tool {
        FileTool::Read | FileTool::Grep => Access::Read,
        FileTool::Find | FileTool::Ls => Access::Inspect,
        FileTool::Write => Access::Write,
        FileTool::Edit => Access::Edit,
    }
}
