//! `byleave top`: runs, the inbox and the settings, in the terminal.

mod inbox;
mod look;
mod runs;
mod settings;

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use crossterm::event::{
    DisableBracketedPaste, EnableBracketedPaste, Event, EventStream, KeyCode, KeyEvent,
    KeyModifiers,
};
use futures::{FutureExt, StreamExt};
use ratatui::{
    DefaultTerminal, Frame,
    layout::{Constraint, Layout},
    style::{Color, Style, Stylize},
    text::{Line, Span},
    widgets::Paragraph,
};
use tokio::time::sleep;

use self::{inbox::Inbox, runs::Runs, settings::SettingsScreen};
use byleave_client::Client;
use byleave_output::text;
use byleave_process::signals::Stop;
use byleave_state as state;

const REFRESH: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
enum Tab {
    Runs,
    Inbox,
    Settings,
}

/// What a screen wants after a key.
enum Next {
    Nothing,
    Say(String),
    /// The warning before unsaved settings are dropped.
    ConfirmQuit,
    /// A line of text, which then goes to the screen's `entered`.
    Prompt {
        label: String,
        text: String,
    },
}

struct Dashboard {
    client: Client,
    tab: Tab,
    runs: Runs,
    inbox: Inbox,
    settings: SettingsScreen,
    next: Next,
    /// Why updates from the server have stopped.
    trouble: Option<String>,
    /// Whether the last update came. If not, an empty list does not mean that there is nothing.
    is_current: bool,
}

/// Shows the dashboard until the person quits.
pub async fn run() -> Result<()> {
    ensure!(
        io::stdout().is_terminal(),
        "`top` needs a terminal; use `byleave status` or `byleave inbox`"
    );
    let client = Client::admin()?;
    let mut dashboard = Dashboard {
        settings: SettingsScreen::open(client.home())?,
        client,
        tab: Tab::Runs,
        runs: Runs::default(),
        inbox: Inbox::default(),
        next: Next::Nothing,
        trouble: None,
        is_current: false,
    };
    let mut terminal = ratatui::try_init()?;
    // Pasted text must not be taken for keys that answer.
    let _ = crossterm::execute!(io::stdout(), EnableBracketedPaste);
    let result = dashboard.show(&mut terminal).await;
    let _ = crossterm::execute!(io::stdout(), DisableBracketedPaste);
    ratatui::restore();
    result
}

impl Dashboard {
    async fn show(&mut self, terminal: &mut DefaultTerminal) -> Result<()> {
        let (mut events, mut stop) = (EventStream::new(), Stop::listen()?);
        let mut news = self.fetch(Duration::ZERO).boxed_local();
        loop {
            terminal.draw(|frame| self.draw(frame))?;
            tokio::select! {
                fetched = &mut news => {
                    self.trouble = fetched.as_ref().err().map(|error| format!("{error:#}"));
                    if !self.is_current {
                        self.inbox.reappear();
                    }
                    self.is_current = fetched.is_ok();
                    if let Ok((runs, gates)) = fetched {
                        self.runs.take(runs);
                        self.inbox.take(gates);
                    }
                    news = self.fetch(REFRESH).boxed_local();
                }
                event = events.next() => match (event.context("the terminal has closed")??, &mut self.next) {
                    (Event::Key(key), _) if key.is_press() => {
                        if !self.press(key).await {
                            return Ok(());
                        }
                        if self.is_current {
                            news = self.fetch(Duration::ZERO).boxed_local();
                        }
                    }
                    (Event::Paste(pasted), Next::Prompt { text, .. }) => text.push_str(&pasted),
                    _ => {}
                },
                () = stop.requested() => return Ok(()),
            }
        }
    }

    fn fetch(
        &self,
        delay: Duration,
    ) -> impl Future<Output = Result<(runs::News, inbox::News)>> + use<> {
        let (runs, gates) =
            (self.runs.fetch(self.client.clone()), self.inbox.fetch(self.client.clone()));
        async move {
            sleep(delay).await;
            Ok((runs.await?, gates.await?))
        }
    }

    /// False to quit.
    async fn press(&mut self, key: KeyEvent) -> bool {
        let with_control = key.modifiers.contains(KeyModifiers::CONTROL);
        let done = match (std::mem::replace(&mut self.next, Next::Nothing), key.code) {
            (_, KeyCode::Char('c')) if with_control => return false,
            (Next::Prompt { .. }, KeyCode::Esc) => Ok(Next::Nothing),
            (Next::Prompt { text, .. }, KeyCode::Enter) => match self.tab {
                Tab::Runs => self.runs.entered(&self.client, text).await,
                Tab::Inbox => self.inbox.entered(&self.client, text).await,
                Tab::Settings => self.settings.entered(&text),
            },
            (Next::Prompt { label, mut text }, code) => {
                match code {
                    KeyCode::Char('u') if with_control => text.clear(),
                    KeyCode::Char(typed) if !with_control => text.push(typed),
                    KeyCode::Backspace => drop(text.pop()),
                    _ => {}
                }
                Ok(Next::Prompt { label, text })
            }
            _ if with_control => Ok(Next::Nothing),
            (before, KeyCode::Char('q'))
                if self.settings.is_unsaved() && !matches!(before, Next::ConfirmQuit) =>
            {
                Ok(Next::ConfirmQuit)
            }
            (_, KeyCode::Char('q')) => return false,
            (_, code @ (KeyCode::Tab | KeyCode::BackTab)) => {
                self.tab = match (self.tab, code) {
                    (Tab::Runs, KeyCode::Tab) | (Tab::Settings, KeyCode::BackTab) => Tab::Inbox,
                    (Tab::Inbox, KeyCode::Tab) | (Tab::Runs, _) => Tab::Settings,
                    _ => Tab::Runs,
                };
                Ok(Next::Nothing)
            }
            (_, code) => match self.tab {
                // A key must not answer a gate that is not on the screen.
                Tab::Runs | Tab::Inbox if !self.is_current => Ok(Next::Nothing),
                Tab::Runs => Ok(self.runs.press(code)),
                Tab::Inbox => self.inbox.press(&self.client, code).await,
                Tab::Settings => self.settings.press(code),
            },
        };
        self.next = done.unwrap_or_else(|error| Next::Say(format!("{error:#}")));
        true
    }

    fn draw(&mut self, frame: &mut Frame<'_>) {
        let keys = match self.tab {
            Tab::Runs | Tab::Inbox if !self.is_current => "",
            Tab::Runs => runs::KEYS,
            Tab::Inbox => self.inbox.keys(),
            Tab::Settings => settings::KEYS,
        };
        let foot = match (&self.next, &self.trouble) {
            (Next::Prompt { label, text }, _) => text::line(&format!("{label}: {text}▏")).bold(),
            (Next::ConfirmQuit, _) => {
                "The settings are not saved; q again drops the changes.".yellow()
            }
            (Next::Say(said), _) | (_, Some(said)) => text::line(said).yellow(),
            _ => format!("{keys}  tab next screen  q quit").dim(),
        };
        let foot = look::wrap(foot.into(), frame.area().width);
        let rows =
            [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(look::height(&foot))];
        let [top, body, bottom] = Layout::vertical(rows).areas(frame.area());
        let waiting = if self.is_current { self.inbox.waiting().to_string() } else { "?".into() };
        let tabs = [
            (Tab::Runs, "Runs".into()),
            (Tab::Inbox, format!("Inbox ({waiting})")),
            (Tab::Settings, "Settings".into()),
        ];
        let tabs = tabs.map(|(tab, name)| {
            if tab == self.tab {
                format!(" {name} ").reversed()
            } else {
                Span::from(format!(" {name} "))
            }
        });
        frame.render_widget(Line::from_iter([" byleave ".bold()].into_iter().chain(tabs)), top);
        match self.tab {
            Tab::Runs | Tab::Inbox if !self.is_current => {
                let said = match self.trouble {
                    Some(_) => {
                        "No answer from the server, so runs and gates are not known. Trying again…"
                    }
                    None => "Asking the server…",
                };
                let said = Paragraph::new(look::wrap(said.into(), body.width));
                frame.render_widget(said.block(look::section("Server")), body);
            }
            Tab::Runs => self.runs.draw(frame, body),
            Tab::Inbox => self.inbox.draw(frame, body),
            Tab::Settings => self.settings.draw(frame, body),
        }
        frame.render_widget(Paragraph::new(foot), bottom);
        // Left to crossterm, a colour becomes a reset, which takes reverse and bold with it.
        if state::env("NO_COLOR").is_some() {
            let area = frame.area();
            frame.buffer_mut().set_style(area, Style::new().fg(Color::Reset));
        }
    }
}
