//! The runs: a header for the selected one, the table, and its journal.

use anyhow::Result;
use byleave_domain::ids;
use byleave_domain::prelude::*;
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

pub const KEYS: &str = "j/k select  m message  X stop";

/// How much of a journal's end is kept.
const EVENTS: u32 = 200;

#[derive(Default)]
pub struct Runs {
    runs: Vec<Run>,
    selected: String,
    journal: Vec<Event>,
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
            let runs = client.call(rpc!(session.list_runs), ListRunsRequest::default()).await?.runs;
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
            (self.selected, self.journal) = (id, Vec::new());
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
        let label = match code {
            _ if self.selected.is_empty() => return Next::Nothing,
            KeyCode::Char('m') => format!("Message to {}", self.selected),
            KeyCode::Char('X') => format!("Enter stops {}, Esc does not. Reason", self.selected),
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

    pub fn draw(&self, frame: &mut Frame<'_>, area: Rect) {
        let Some(run) = self.position().and_then(|at| self.runs.get(at)) else {
            let hint = Paragraph::new("No runs yet. Start one with `byleave run PROMPT`.");
            return frame.render_widget(hint.block(look::section("Runs")), area);
        };
        let project =
            if run.bound_project_id.is_empty() { "none yet" } else { &run.bound_project_id };
        let active = run
            .running_sessions()
            .last()
            .map(|session| format!("agent {}, {}", session.identity(), session.stage));
        let facts =
            text::line(&format!("  project {project}  {} tokens", record::tokens(run.tokens)));
        let header = [
            Line::from(vec![status(run), facts.into()]),
            text::line(&active.unwrap_or("no agent is active".into())).into(),
        ];
        let header: Vec<_> =
            header.into_iter().flat_map(|line| look::wrap(line, area.width)).collect();
        let rows = [
            Constraint::Length(look::height(&header) + 1),
            Constraint::Fill(1),
            Constraint::Fill(1),
        ];
        let [top, middle, bottom] = Layout::vertical(rows).areas(area);
        frame.render_widget(
            Paragraph::new(header)
                .block(look::section(&text::line(&format!("{}  {}", run.id, run.title)))),
            top,
        );
        self.draw_table(frame, middle);

        let entries = self.journal.iter().map(record::entry).collect::<Vec<_>>().join("\n");
        let mut lines: Vec<_> =
            entries.lines().flat_map(|line| look::wrap(line.into(), area.width)).collect();
        let latest = lines
            .split_off(lines.len().saturating_sub(usize::from(bottom.height.saturating_sub(1))));
        frame.render_widget(Paragraph::new(latest).block(look::section("Journal")), bottom);
    }

    /// The agent's cell gets its room first, and wraps if even that is too little.
    fn draw_table(&self, frame: &mut Frame<'_>, area: Rect) {
        let agent =
            |run: &Run| text::line(&run.sessions.last().map(Session::identity).unwrap_or_default());
        let widest =
            self.runs.iter().map(|run| agent(run).width()).max().unwrap_or(0).max("AGENT".len());
        let agent_width =
            u16::try_from(widest).unwrap_or(u16::MAX).min(area.width.saturating_sub(10));
        let wanted = [
            ("STATUS", 8),
            ("AGENT", agent_width),
            ("TITLE", 24),
            ("PROJECT", 20),
            ("TOKENS", 10),
            ("RUN", 20),
        ];
        let fits = |used: &mut u16, (name, width): (&'static str, u16)| {
            *used = used.saturating_add(width + 2);
            (*used <= area.width + 2).then_some((name, width))
        };
        let columns: Vec<_> = wanted.into_iter().scan(0, fits).collect();
        let rows = self.runs.iter().map(|run| {
            let agent = look::wrap(agent(run).into(), agent_width);
            let (height, tokens) = (look::height(&agent), record::tokens(run.tokens).to_string());
            let rest = [&run.title, &run.bound_project_id, &tokens, &run.id]
                .map(|cell| Cell::from(text::line(cell)));
            Row::new(
                [status(run).into(), Cell::from(agent)].into_iter().chain(rest).take(columns.len()),
            )
            .height(height)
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

fn status(run: &Run) -> Span<'static> {
    run.status().to_string().fg(match run.status() {
        RunStatus::Running => Color::Green,
        RunStatus::Waiting | RunStatus::Paused => Color::Yellow,
        RunStatus::Failed | RunStatus::Lost => Color::Red,
        _ => Color::Reset,
    })
}
