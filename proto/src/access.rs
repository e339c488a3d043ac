//! Shortcuts into nested messages.

use crate::v1::{Decision, Gate, GateOption, Project, Run, Session};

impl Gate {
    /// The id of the run that raised it.
    pub fn run_id(&self) -> &str {
        self.stamp.as_ref().map_or("", |stamp| &stamp.run_id)
    }

    /// The id of the session that raised it.
    pub fn session_id(&self) -> &str {
        self.stamp.as_ref().map_or("", |stamp| &stamp.session_id)
    }

    /// The owner of that run.
    pub fn owner(&self) -> &str {
        self.stamp.as_ref().map_or("", |stamp| &stamp.owner)
    }
}

impl Project {
    /// The path of its first checkout on `machine`.
    pub fn path_on(&self, machine: &str) -> Option<&str> {
        let checkout = self.checkouts.iter().find(|checkout| checkout.machine == machine)?;
        Some(&checkout.path)
    }
}

impl Run {
    /// The id of the machine that it works on.
    pub fn machine_id(&self) -> &str {
        self.machine.as_ref().map_or("", |machine| &machine.id)
    }

    /// Its session with this id.
    pub fn session(&self, id: &str) -> Option<&Session> {
        self.sessions.iter().find(|session| session.id == id)
    }
}

impl GateOption {
    /// An option without detail.
    pub fn new(id: &str, label: &str) -> Self {
        Self { id: id.to_owned(), label: label.to_owned(), detail: String::new() }
    }
}

impl Decision {
    /// The decision without what only a replay needs.
    pub fn summary(self) -> Self {
        Self { facts: None, input_json: String::new(), ..self }
    }

    /// The tool and the start of its subject: the title of its ask.
    pub fn headline(&self) -> String {
        let start: String =
            self.subject.lines().next().unwrap_or_default().chars().take(200).collect();
        match start.len() {
            0 if self.subject.is_empty() => self.tool.clone(),
            kept if kept < self.subject.trim_end().len() => format!("{}: {start}…", self.tool),
            _ => format!("{}: {start}", self.tool),
        }
    }
}
