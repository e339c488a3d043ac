//! The settings screen. It names no field: all come from the schema.

use std::{fs, io::ErrorKind};

use anyhow::{Context, Result, ensure};
use byleave_hosts::SettingsFile;
use crossterm::event::KeyCode;
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Style, Stylize},
    widgets::{Paragraph, Row, Table, TableState, Wrap},
};

use super::{Next, look};
use byleave_output::text;
use byleave_state::{
    Home, Settings,
    fields::{self, Document, Field},
    replace_file,
};

pub const KEYS: &str = "j/k select  enter edit (empty unsets)  s save";

pub struct SettingsScreen {
    /// As it was read, or last saved.
    file: SettingsFile,
    document: Document,
    schema: Vec<Field>,
    selected: usize,
    /// The field that the open prompt is for.
    editing: Option<Field>,
    unsaved: bool,
}

fn read(path: &std::path::Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => Ok(Some(text.with_context(|| format!("cannot read {}", path.display()))?)),
    }
}

impl SettingsScreen {
    pub fn open(home: &Home) -> Result<Self> {
        let path = home.settings_file();
        let text = read(&path)?;
        let document = text.as_deref().unwrap_or_default().replace("\r\n", "\n").parse().ok();
        let document = Document(document.with_context(|| {
            format!("{} is not TOML; `byleave validate` says where", path.display())
        })?);
        Ok(Self {
            file: SettingsFile { path, text },
            document,
            schema: fields::all(),
            selected: 0,
            editing: None,
            unsaved: false,
        })
    }

    pub fn is_unsaved(&self) -> bool {
        self.unsaved
    }

    /// Each field that can be set now, then those that need a name first.
    fn rows(&self) -> Vec<Field> {
        let named = self.schema.iter().flat_map(|field| self.document.instances(field));
        named.chain(self.schema.iter().filter(|field| field.needs_name()).cloned()).collect()
    }

    pub fn press(&mut self, code: KeyCode) -> Result<Next> {
        let rows = self.rows();
        self.selected = look::moved(code, Some(self.selected), rows.len()).unwrap_or(self.selected);
        match (code, rows.into_iter().nth(self.selected)) {
            (KeyCode::Enter, Some(field)) => self.edit(field),
            (KeyCode::Char('s'), _) => self.save(),
            _ => Ok(Next::Nothing),
        }
    }

    fn edit(&mut self, field: Field) -> Result<Next> {
        let (key, text) = (field.path.join("."), self.document.get(&field));
        self.editing = Some(field.clone());
        match field.kind.as_str() {
            _ if field.needs_name() => {
                Ok(Next::Prompt { label: format!("The name in {key}"), text: String::new() })
            }
            "boolean" => {
                self.entered(&(text.unwrap_or(field.default.to_string()) != "true").to_string())
            }
            kind => Ok(Next::Prompt {
                label: format!("{key} ({kind})"),
                text: text.unwrap_or_default(),
            }),
        }
    }

    pub fn entered(&mut self, typed: &str) -> Result<Next> {
        let Some(field) = self.editing.take() else { return Ok(Next::Nothing) };
        if field.needs_name() {
            ensure!(!typed.trim().is_empty(), "the name is empty");
            return self.edit(field.named(typed.trim()));
        }
        self.document.set(&field, typed)?;
        self.unsaved = true;
        self.selected = self.rows().iter().position(|row| *row == field).unwrap_or(0);
        Ok(Next::Nothing)
    }

    fn save(&mut self) -> Result<Next> {
        let text = self.document.0.to_string();
        Settings::parse(&text).context("not saved")?;
        ensure!(
            read(&self.file.path)? == self.file.text,
            "not saved: the file has changed meanwhile; start `top` again"
        );
        let mut file = self.file.clone();
        file.edit(|_| Ok(text))?;
        replace_file(&file.path, file.text.get_or_insert_default())?;
        (self.file, self.unsaved) = (file, false);
        Ok(Next::Say(
            "Saved. A server reads its settings when it starts: `byleave shutdown` ends this one."
                .into(),
        ))
    }

    pub fn draw(&self, frame: &mut Frame<'_>, area: Rect) {
        let [top, bottom] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(3)]).areas(area);
        let fields = self.rows();
        let rows = fields.iter().map(|field| {
            let value = match self.document.get(field) {
                Some(_) if field.is_secret() => "••••••••".bold(),
                Some(value) => text::line(&value).bold(),
                None if field.default.is_null() => "".dim(),
                None => field.default.to_string().dim(),
            };
            Row::new([text::line(&field.path.join(".")).into(), value])
        });
        let title = text::line(&format!(
            "{}{}",
            self.file.path.display(),
            if self.unsaved { " (not saved)" } else { "" }
        ));
        let table = Table::new(rows, [Constraint::Max(42), Constraint::Min(20)])
            .row_highlight_style(Style::new().reversed());
        frame.render_stateful_widget(
            table.block(look::section(&title)),
            top,
            &mut TableState::new().with_selected(self.selected),
        );
        let help = fields.get(self.selected).map_or("", |field| &field.help);
        frame.render_widget(
            Paragraph::new(help).wrap(Wrap { trim: true }).block(look::section("Help")),
            bottom,
        );
    }
}
