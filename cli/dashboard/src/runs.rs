//! The runs: a header for the selected one, the table, and its journal.

use anyhow::Result;
use byleave_domain::prelude::*;
use byleave_domain::{ids, time};
use byleave_proto::v1::*;
use crossterm::event::KeyCode;
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Color, Style, Stylize},
    text::{Line, Span},
    widgets::{Cell, Paragraph, Row, Table, TableState},
};
use unicode_width::UnicodeWidthStr;

use super::{Next, look};
use byleave_client::{Client, rpc};
use byleave_output::{record, text};

pub const KEYS: &str = "j/k select  b/space page the journal  m message  X stop";

/// How much of a journal's end is kept.
const EVENTS: u32 = 200;
const TITLE_WIDTH: u16 = 20;

#[derive(Default)]
pub struct Runs {
    runs: Vec<Run>,
    selected: String,
    journal: Vec<Event>,
    /// How many lines the journal is scrolled back from its end, and how many are on a page.
    back: usize,
    page: usize,
    /// Whether the open prompt is for a stop, and not for a message.
    stopping: bool,
}

pub struct News {
    runs: Vec<Run>,
    selected: String,
    events: Vec<Event>,
}

impl Runs {
    pub fn fetch(&self, client: Client) -> impl Future<Output = Result<News>> + use<> {
        let (selected, seen) =
            (self.selected.clone(), self.journal.last().map_or(0, |last| last.seq));
        async move {
            let runs = list(&client).await?;
            let run = runs
                .iter()
                .find(|run| run.id == selected)
                .or(runs.first())
                .cloned()
                .unwrap_or_default();
            let after_seq = run.last_seq.saturating_sub(EVENTS.into()).max(if run.id == selected {
                seen
            } else {
                0
            });
            let mut events = Vec::new();
            if run.last_seq > after_seq {
                let request = ListEventsRequest {
                    run_id: run.id.clone(),
                    after_seq,
                    page_size: EVENTS,
                    with_text: true,
                    ..Default::default()
                };
                events = client.call(rpc!(session.list_events), request).await?.events;
            }
            Ok(News { runs, selected: run.id, events })
        }
    }

    pub fn take(&mut self, news: News) {
        self.select(news.selected);
        self.runs = news.runs;
        self.journal.extend(news.events);
        self.journal.drain(..self.journal.len().saturating_sub(EVENTS as usize));
    }

    fn select(&mut self, id: String) {
        if id != self.selected {
            (self.selected, self.journal, self.back) = (id, Vec::new(), 0);
        }
    }

    fn position(&self) -> Option<usize> {
        self.runs.iter().position(|run| run.id == self.selected)
    }

    pub fn press(&mut self, code: KeyCode) -> Next {
        if let Some(run) =
            look::moved(code, self.position(), self.runs.len()).and_then(|to| self.runs.get(to))
        {
            self.select(run.id.clone());
        }
        self.stopping = code == KeyCode::Char('X');
        match code {
            KeyCode::Char('b') | KeyCode::PageUp => self.back += self.page,
            KeyCode::Char(' ') | KeyCode::PageDown => {
                self.back = self.back.saturating_sub(self.page)
            }
            _ => {}
        }
        let Some(run) = self.position().and_then(|at| self.runs.get(at)) else {
            return Next::Nothing;
        };
        let title = record::short(run.label());
        let label = match code {
            KeyCode::Char('m') => format!("Message to \"{title}\""),
            KeyCode::Char('X') => format!("Enter stops \"{title}\", Esc does not. Reason"),
            _ => return Next::Nothing,
        };
        Next::Prompt { label, text: String::new() }
    }

    pub async fn entered(&self, client: &Client, text: String) -> Result<Next> {
        let run_id = self.selected.clone();
        if self.stopping {
            client.call(rpc!(gateway.stop_run), StopRunRequest { run_id, reason: text }).await?;
        } else {
            client
                .call(
                    rpc!(gateway.send_message),
                    SendMessageRequest { request_id: ids::request_id(), run_id, text },
                )
                .await?;
        }
        Ok(Next::Nothing)
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let Some(run) = self.position().and_then(|at| self.runs.get(at)) else {
            let hint = Paragraph::new("No runs yet. Start one with `byleave run PROMPT`.");
            return frame.render_widget(hint.block(look::section("Runs")), area);
        };
        let project =
            if run.bound_project_id.is_empty() { "none yet" } else { run.project_label() };
        let active = run
            .running_sessions()
            .last()
            .map(|session| format!("agent {}, {}", session.identity(), session.stage));
        let facts = text::line(&format!("  project {project}  {}", record::used(run.spend())));
        let header = [
            Line::from(vec![status(run), facts.into()]),
            text::line(&active.unwrap_or("no agent is active".into())).into(),
        ];
        let header: Vec<_> =
            header.into_iter().flat_map(|line| look::wrap(line, area.width)).collect();
        let rows = [
            Constraint::Length(look::height(&header) + 1),
            Constraint::Length(
                look::height(&self.runs).saturating_add(3).min(area.height / 3).max(4),
            ),
            Constraint::Fill(1),
        ];
        let [top, middle, bottom] = Layout::vertical(rows).areas(area);
        frame
            .render_widget(Paragraph::new(header).block(look::section(&record::heading(run))), top);
        self.draw_table(frame, middle);

        let page = usize::from(bottom.height.saturating_sub(1));
        // Replies are long, so only those that the page reaches are laid out.
        let rows = |entry: String| {
            let lines = entry.lines().flat_map(|line| look::wrap(line.into(), area.width));
            Vec::from_iter(lines).into_iter().rev()
        };
        let entries = self.journal.iter().rev().filter_map(|event| record::entry(run, event));
        let mut lines = Vec::from_iter(entries.flat_map(rows).take(self.back + page));
        (self.page, self.back) = (page, lines.len().saturating_sub(page));
        lines.reverse();
        let title = if self.back == 0 { "Journal" } else { "Journal (more below)" };
        frame.render_widget(Paragraph::new(lines).block(look::section(title)), bottom);
    }

    /// The columns that do not fit are left out, from the right. The agent's cell wraps.
    fn draw_table(&self, frame: &mut Frame<'_>, area: Rect) {
        let agent =
            |run: &Run| text::line(&run.sessions.last().map(Session::identity).unwrap_or_default());
        let project = |run: &Run| text::line(record::project(run));
        let widest = |name: &str, cell: &dyn Fn(&Run) -> usize| {
            let widest = self.runs.iter().map(cell).fold(name.len(), usize::max);
            u16::try_from(widest).unwrap_or(u16::MAX)
        };
        let activity_width = widest("ACTIVITY", &|run| status(run).width());
        let project_width = widest("PROJECT", &|run| project(run).width()).min(20);
        let room = area.width.saturating_sub(activity_width + TITLE_WIDTH + project_width + 6);
        let agent_width = widest("AGENT", &|run| agent(run).width()).min(room.max(12));
        let wanted = [
            ("ACTIVITY", activity_width),
            ("TITLE", TITLE_WIDTH),
            ("PROJECT", project_width),
            ("AGENT", agent_width),
            ("TOKENS", 10),
            ("EST. COST", 9),
            ("RUN", 20),
        ];
        let fits = |used: &mut u16, (name, width): (&'static str, u16)| {
            *used = used.saturating_add(width + 2);
            (*used <= area.width + 2).then_some((name, width))
        };
        let columns: Vec<_> = wanted.into_iter().scan(0, fits).collect();
        let rows = self.runs.iter().map(|run| {
            let agent = look::wrap(agent(run).into(), agent_width);
            let height = if columns.len() > 3 { look::height(&agent) } else { 1 };
            let cells = [
                Cell::from(status(run)),
                text::line(run.label()).into(),
                project(run).into(),
                agent.into(),
                record::tokens(run.tokens).to_string().into(),
                run.spend().to_string().into(),
                text::line(&run.id).into(),
            ];
            Row::new(cells.into_iter().take(columns.len())).height(height)
        });
        let widths = columns.iter().map(|&(name, width)| {
            if name == "TITLE" { Constraint::Min(width) } else { Constraint::Length(width) }
        });
        let table =
            Table::new(rows, widths).header(Row::new(columns.iter().map(|(name, _)| *name)).dim());
        let table = table
            .column_spacing(2)
            .row_highlight_style(Style::new().reversed())
            .block(look::section("Runs"));
        frame.render_stateful_widget(
            table,
            area,
            &mut TableState::new().with_selected(self.position()),
        );
    }
}

/// The newest runs and any older ones that wait, with those that need a person first.
async fn list(client: &Client) -> Result<Vec<Run>> {
    let newest = client.call(rpc!(session.list_runs), ListRunsRequest::default()).await?;
    let mut runs = newest.runs;
    if !newest.next_page_token.is_empty() {
        let older = ListRunsRequest {
            live: true,
            status: RunStatus::Waiting.into(),
            page_token: newest.next_page_token,
            ..Default::default()
        };
        runs.extend(client.call(rpc!(session.list_runs), older).await?.runs);
    }
    runs.sort_by_key(Run::urgency);
    Ok(runs)
}

fn status(run: &Run) -> Span<'static> {
    run.activity_line(time::now()).fg(match run.status() {
        RunStatus::Waiting | RunStatus::Paused => Color::Yellow,
        RunStatus::Failed | RunStatus::Lost => Color::Red,
        _ if run.silent => Color::Magenta,
        _ if run.activity() == Activity::Working => Color::Green,
        _ => Color::Reset,
    })
}
