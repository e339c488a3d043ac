//! The open gates, with all the evidence of the selected one.
//!
//! Keys answer only the gate on the screen, and that changes only by the person's own key.

use std::time::Duration;

use anyhow::Result;
use byleave_domain::ASK;
use byleave_domain::ids;
use byleave_domain::prelude::*;
use byleave_domain::{records::age, time};
use byleave_evidence::Kind;
use byleave_proto::v1::*;
use crossterm::event::KeyCode;
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Color, Style, Stylize},
    text::{Line, Span},
    widgets::{List, ListState, Paragraph},
};
use tokio::time::Instant;

use super::{Next, look};
use byleave_client::{Client, rpc};
use byleave_output::{gate, record, text};

/// A gate that has just appeared takes no answer for this long.
const STEADY: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Inbox {
    open: Vec<Gate>,
    selected: String,
    shown: Option<Shown>,
    /// The answer that the open prompt completes.
    draft: AnswerGateRequest,
    /// Which of its patterns that prompt is for.
    pattern: usize,
}

struct Shown {
    gate: Gate,
    since: Instant,
    /// Its lines, wrapped for this width.
    lines: (u16, Vec<Line<'static>>),
    top: usize,
    page: usize,
}

pub struct News {
    open: Vec<Gate>,
    /// The selected gate, if it has changed.
    gate: Option<Gate>,
}

impl Inbox {
    pub fn waiting(&self) -> usize {
        self.open.len()
    }

    pub fn keys(&self) -> &'static str {
        match &self.shown {
            Some(Shown { gate, .. }) if gate.state() != GateState::Open => "j/k select",
            Some(Shown { gate, .. }) if gate.can_remember(GrantScope::Project) => {
                "j/k select  space/b/g/G page  a allow  r/p remember for run/project  d deny"
            }
            Some(Shown { gate, .. }) if gate.can_remember(GrantScope::Run) => {
                "j/k select  space/b/g/G page  a allow  r remember for run  d deny"
            }
            Some(Shown { gate, .. }) if gate.kind == ASK => {
                "j/k select  space/b/g/G page  a allow  d deny"
            }
            _ => "j/k select  space/b/g/G page  1-9 answer  o options and note  h hold",
        }
    }

    pub fn fetch(&self, client: Client) -> impl Future<Output = Result<News>> + use<> {
        let known =
            self.shown.as_ref().map(|shown| (shown.gate.state(), shown.gate.held_by.clone()));
        let selected = self.selected.clone();
        async move {
            let request = ListGatesRequest { page_size: 1000, ..Default::default() };
            let open = client.call(rpc!(gate.list_gates), request).await?.gates;
            let gate_id = open
                .first()
                .filter(|_| selected.is_empty())
                .map_or(selected, |first| first.id.clone());
            let listed = open.iter().find(|gate| gate.id == gate_id);
            let is_stale = known.is_none_or(|(state, held_by)| {
                state == GateState::Open && listed.is_none_or(|gate| gate.held_by != held_by)
            });
            let mut gate = None;
            if is_stale && !gate_id.is_empty() {
                gate = client.call(rpc!(gate.get_gate), GetGateRequest { gate_id }).await?.gate;
            }
            Ok(News { open, gate })
        }
    }

    pub fn take(&mut self, news: News) {
        self.open = news.open;
        if let Some(gate) = news.gate {
            self.selected.clone_from(&gate.id);
            self.shown = Some(Shown {
                gate,
                since: Instant::now(),
                lines: (0, Vec::new()),
                top: 0,
                page: 1,
            });
        }
    }

    /// The selected gate is back on the screen, and takes no key for a moment.
    pub fn reappear(&mut self) {
        self.shown.iter_mut().for_each(|shown| shown.since = Instant::now());
    }

    fn position(&self) -> Option<usize> {
        self.open.iter().position(|gate| gate.id == self.selected)
    }

    fn select(&mut self, index: usize) {
        if let Some(gate) = self.open.get(index).filter(|gate| gate.id != self.selected) {
            (self.selected, self.shown) = (gate.id.clone(), None);
        }
    }

    pub async fn press(&mut self, client: &Client, code: KeyCode) -> Result<Next> {
        look::moved(code, self.position(), self.open.len())
            .into_iter()
            .for_each(|to| self.select(to));
        let Some(Shown { gate, since, top, page, .. }) = &mut self.shown else {
            return Ok(Next::Nothing);
        };
        match code {
            KeyCode::Char(' ') | KeyCode::PageDown => *top += *page,
            KeyCode::Char('b') | KeyCode::PageUp => *top = top.saturating_sub(*page),
            KeyCode::Char('g') | KeyCode::Home => *top = 0,
            KeyCode::Char('G') | KeyCode::End => *top = usize::MAX / 2,
            _ => {}
        }
        let KeyCode::Char(key) = code else { return Ok(Next::Nothing) };
        let answer = |option: &str| AnswerGateRequest {
            gate_id: gate.id.clone(),
            options: vec![option.into()],
            ..Default::default()
        };
        let prompt =
            |label: &str, text: &str| Next::Prompt { label: label.into(), text: text.into() };
        let (draft, next) = match (key, gate.kind == ASK) {
            _ if gate.state() != GateState::Open || since.elapsed() < STEADY => {
                return Ok(Next::Nothing);
            }
            ('a', true) => (answer("allow"), Next::Nothing),
            ('d', true) => (answer("deny"), prompt("Enter denies. Reason", "")),
            ('r' | 'p', true) if !gate.can_remember(GrantScope::Run) => {
                return Ok(Next::Say("This ask cannot be remembered; a allows it once.".into()));
            }
            ('p', true) if !gate.can_remember(GrantScope::Project) => {
                return Ok(Next::Say(
                    "This run has no project; r remembers it for the run.".into(),
                ));
            }
            ('r' | 'p', true) => {
                let scope = if key == 'r' { GrantScope::Run } else { GrantScope::Project };
                let remember = Remember {
                    scope: scope.into(),
                    patterns: gate.grant_patterns.clone(),
                    ttl_seconds: 0,
                };
                self.pattern = 0;
                let next = pattern_prompt(&remember.patterns, 0).unwrap_or(Next::Nothing);
                (AnswerGateRequest { remember: Some(remember), ..answer("allow") }, next)
            }
            ('1'..='9' | 'o', false) => {
                match key.to_digit(10).and_then(|number| gate.options.get(number as usize - 1)) {
                    Some(option) if !gate.multi => (answer(&option.id), Next::Nothing),
                    _ => (
                        answer(""),
                        prompt(
                            "Options, with commas between, then `: note` if you like",
                            key.to_string().trim_matches('o'),
                        ),
                    ),
                }
            }
            ('h', false) => {
                client
                    .call(rpc!(gate.hold_gate), HoldGateRequest { gate_id: gate.id.clone() })
                    .await?;
                return Ok(Next::Nothing);
            }
            _ => return Ok(Next::Nothing),
        };
        self.draft = draft;
        if matches!(next, Next::Prompt { .. }) { Ok(next) } else { self.send(client).await }
    }

    pub async fn entered(&mut self, client: &Client, text: String) -> Result<Next> {
        let Some(Shown { gate, .. }) = &self.shown else { return Ok(Next::Nothing) };
        match &mut self.draft.remember {
            Some(Remember { patterns, .. }) => {
                if let Some(edited) = patterns.get_mut(self.pattern) {
                    edited.pattern = text;
                }
                self.pattern += 1;
                if let Some(next) = pattern_prompt(patterns, self.pattern) {
                    return Ok(next);
                }
            }
            None if gate.kind == ASK => self.draft.reason = text,
            None => {
                let (picks, note) = text.split_once(':').unwrap_or((&text, ""));
                self.draft.options = gate.picks(picks).unwrap_or_else(|| vec![picks.to_owned()]);
                note.trim().clone_into(&mut self.draft.reason);
            }
        }
        self.send(client).await
    }

    async fn send(&mut self, client: &Client) -> Result<Next> {
        let request =
            AnswerGateRequest { request_id: ids::request_id(), ..std::mem::take(&mut self.draft) };
        let answered = client.call(rpc!(gate.answer_gate), request).await?.gate.unwrap_or_default();
        self.select(self.position().map_or(0, |at| at + 1));
        let warnings = answered.warnings().into_iter().map(|warning| format!("Warning: {warning}"));
        let said = Vec::from_iter([gate::settlement(&answered)].into_iter().chain(warnings));
        Ok(Next::Say(said.join("  ")))
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let listed = u16::try_from(self.open.len()).unwrap_or(u16::MAX).min(area.height / 6).max(1);
        let [top, bottom] =
            Layout::vertical([Constraint::Length(listed + 1), Constraint::Fill(1)]).areas(area);
        let row = |gate: &Gate| {
            let (title, agent) = (
                record::short(gate.run_label()),
                gate.stamp.clone().unwrap_or_default().identity(),
            );
            let work = record::joined([&title, gate.project_label(), &agent]);
            text::line(&format!("{:>3}  {work}  {}", age(gate.created_at, time::now()), gate.title))
        };
        let rows = self
            .open
            .iter()
            .map(row)
            .chain(self.open.is_empty().then(|| "Nothing waits for an answer.".into()));
        let list = List::new(rows)
            .highlight_style(Style::new().reversed())
            .block(look::section("Waiting"));
        frame.render_stateful_widget(
            list,
            top,
            &mut ListState::default().with_selected(self.position()),
        );

        let Some(shown) = &mut self.shown else { return };
        if shown.lines.0 != area.width {
            shown.lines = (
                area.width,
                lines(&shown.gate)
                    .into_iter()
                    .flat_map(|line| look::wrap(line, area.width))
                    .collect(),
            );
        }
        let lines = &shown.lines.1;
        shown.page = usize::from(bottom.height.saturating_sub(1));
        shown.top = shown.top.min(lines.len().saturating_sub(shown.page));
        let visible: Vec<_> = lines.iter().skip(shown.top).take(shown.page).cloned().collect();
        let title = match shown.gate.state() {
            GateState::Open => {
                format!("Lines {}-{} of {}", shown.top + 1, shown.top + visible.len(), lines.len())
            }
            _ => gate::settlement(&shown.gate),
        };
        frame.render_widget(Paragraph::new(visible).block(look::section(&title)), bottom);
    }
}

fn pattern_prompt(patterns: &[GrantPattern], index: usize) -> Option<Next> {
    let GrantPattern { surface, pattern } = patterns.get(index)?;
    let hint = if patterns.len() > 1 { "; ctrl-u and Enter leave it out" } else { "" };
    let label = format!("Allow and remember ({} of {}{hint}) {surface}", index + 1, patterns.len());
    Some(Next::Prompt { label, text: pattern.clone() })
}

/// The evidence follows the title, the stamp and where a command runs, so that a small terminal shows it at once.
fn lines(gate: &Gate) -> Vec<Line<'static>> {
    let mut question = gate.clone();
    if let Some(ask) = &mut question.ask {
        ask.evidence.clear();
        question.options.clear();
    }
    let mut lines: Vec<_> =
        gate::full(&question).lines().map(|line| Line::from(line.to_owned())).collect();
    let side = gate.ask.as_ref().and_then(|ask| ask.decision.as_ref()?.sandbox_side());
    let details = lines.split_off(lines.len().min(2 + usize::from(side.is_some())));
    for section in gate.ask.iter().flat_map(byleave_evidence::sections) {
        lines.push(text::line(&format!("  {}:", section.label)).into());
        lines.extend(section.lines.iter().map(|line| {
            let piece = |(piece, marked)| match Span::from(text::with_tabs(piece)) {
                span if marked => span.yellow().bold().underlined(),
                span => span,
            };
            let pieces = [format!("    {} ", line.kind.sign()).into()]
                .into_iter()
                .chain(line.pieces().into_iter().map(piece));
            Line::from_iter(pieces).fg(match line.kind {
                Kind::Added => Color::Green,
                Kind::Removed => Color::Red,
                Kind::Plain | Kind::Heading => Color::Reset,
            })
        }));
    }
    [lines, details].concat()
}
