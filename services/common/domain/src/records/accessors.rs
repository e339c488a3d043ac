//! Shortcuts into nested messages.

use byleave_proto::v1::{
    Decision, Gate, GateOption, GateState, Project, Run, RunStatus, Session, Usage,
};

/// Methods on [`Gate`].
#[easy_ext::ext(GateExt)]
pub impl Gate {
    /// The id of the run that raised it.
    fn run_id(&self) -> &str {
        self.stamp.as_ref().map_or("", |stamp| &stamp.run_id)
    }

    /// The id of the session that raised it.
    fn session_id(&self) -> &str {
        self.stamp.as_ref().map_or("", |stamp| &stamp.session_id)
    }

    /// The owner of that run.
    fn owner(&self) -> &str {
        self.stamp.as_ref().map_or("", |stamp| &stamp.owner)
    }

    /// While it is open and offers projects, lists `projects` before its last option, "none".
    fn offer_projects(&mut self, projects: &[Project]) {
        if self.offers_projects && self.state() == GateState::Open {
            let options = projects.iter().filter_map(|project| project.option_on(&self.machine));
            let mut options = Vec::from_iter(options);
            options.retain(|new| self.options.iter().all(|known| known.id != new.id));
            let last = self.options.len().saturating_sub(1);
            self.options.splice(last..last, options);
        }
    }

    /// The ids of the options that a person means by `typed`: a number, an id or a label or, where
    /// several may be picked, a list of them with commas or "none".
    fn picks(&self, typed: &str) -> Option<Vec<String>> {
        let pick = |word: &str| {
            let word = word.trim();
            let named = |name: fn(&GateOption) -> &String| {
                let mut found =
                    self.options.iter().filter(|option| name(option).eq_ignore_ascii_case(word));
                found.next().filter(|_| found.next().is_none())
            };
            let numbered = || self.options.get(word.parse::<usize>().ok()?.checked_sub(1)?);
            let option = named(|option| &option.id)
                .or_else(numbered)
                .or_else(|| named(|option| &option.label));
            option.filter(|_| !word.is_empty()).map(|option| option.id.clone())
        };
        match pick(typed) {
            Some(only) => Some(vec![only]),
            None if !self.multi => None,
            None if typed.trim().eq_ignore_ascii_case("none") => Some(Vec::new()),
            None => typed.split(',').map(pick).collect(),
        }
    }
}

/// Methods on [`Project`].
#[easy_ext::ext(ProjectExt)]
pub impl Project {
    /// The path of its first checkout on `machine`.
    fn path_on(&self, machine: &str) -> Option<&str> {
        let checkout = self.checkouts.iter().find(|checkout| checkout.machine == machine)?;
        Some(&checkout.path)
    }

    /// The option that picks it in a gate, if it has a checkout on `machine`.
    fn option_on(&self, machine: &str) -> Option<GateOption> {
        let detail = self.path_on(machine)?.to_owned();
        Some(GateOption { detail, ..GateOption::new(&self.id, &self.name) })
    }
}

/// Methods on [`Run`].
#[easy_ext::ext(RunExt)]
pub impl Run {
    /// The id of the machine that it works on.
    fn machine_id(&self) -> &str {
        self.machine.as_ref().map_or("", |machine| &machine.id)
    }

    /// Its session with this id.
    fn session(&self, id: &str) -> Option<&Session> {
        self.sessions.iter().find(|session| session.id == id)
    }

    /// Its sessions that have not ended.
    fn running_sessions(&self) -> impl Iterator<Item = &Session> {
        self.sessions.iter().filter(|session| session.status() == RunStatus::Running)
    }

    /// Whether it still works in the scratch directory that was made for it.
    fn is_in_scratch(&self) -> bool {
        self.scratch && self.dir == self.first_dir
    }

    /// Whether a runner will move it after a bind.
    fn rehomes(&self) -> bool {
        self.sessions.last().is_some_and(|session| session.rehomes)
    }

    /// Whether a message waits for its agent.
    fn has_pending_messages(&self) -> bool {
        self.mail_seq > self.heard_seq
    }
}

/// Methods on [`Session`].
#[easy_ext::ext(SessionExt)]
pub impl Session {
    /// The account that pays: the observed one, and until then the declared one.
    fn account(&self) -> &str {
        self.observed.as_ref().or(self.declared.as_ref()).map_or("", |install| &install.account)
    }
}

/// Methods on [`GateOption`].
#[easy_ext::ext(GateOptionExt)]
pub impl GateOption {
    /// An option without detail.
    fn new(id: &str, label: &str) -> Self {
        Self { id: id.to_owned(), label: label.to_owned(), ..Self::default() }
    }
}

/// Methods on [`Decision`].
#[easy_ext::ext(DecisionExt)]
pub impl Decision {
    /// The decision without what only a replay needs.
    fn summary(self) -> Self {
        Self { facts: None, input_json: String::new(), ..self }
    }

    /// The tool and the start of its subject: the title of its ask.
    fn headline(&self) -> String {
        let start: String =
            self.subject.lines().next().unwrap_or_default().chars().take(200).collect();
        match start.len() {
            0 if self.subject.is_empty() => self.tool.clone(),
            kept if kept < self.subject.trim_end().len() => format!("{}: {start}…", self.tool),
            _ => format!("{}: {start}", self.tool),
        }
    }
}

/// Methods on [`Usage`].
#[easy_ext::ext(UsageExt)]
pub impl Usage {
    /// What a running total has gained since it stood at `earlier`.
    fn since(self, earlier: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_sub(earlier.input_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
            cache_read_tokens: self.cache_read_tokens.saturating_sub(earlier.cache_read_tokens),
            cache_creation_tokens: self
                .cache_creation_tokens
                .saturating_sub(earlier.cache_creation_tokens),
        }
    }

    /// All four counts together.
    fn total(self) -> u64 {
        [self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_creation_tokens]
            .into_iter()
            .fold(0, u64::saturating_add)
    }
}
