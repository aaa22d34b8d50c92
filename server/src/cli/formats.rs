//! Rows as a table, CSV, JSON or Markdown.

use veer_expr::format::{parse_text, to_json, write_json};
use veer_expr::{Environment, Field, SqlType};

use super::report::printable;
use super::table::Table;
use crate::session::{Chunk, is_number};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum OutputFormat {
    Table,
    Csv,
    Json,
    Markdown,
}

/// Gives the text of a result piece by piece, so that a large one streams.
pub struct Printer {
    format: OutputFormat,
    columns: Vec<Field>,
    env: Environment,
    table: Table,
    rows: usize,
    /// What has not been given yet.
    text: String,
}

impl Printer {
    pub fn new(format: OutputFormat, columns: Vec<Field>, env: Environment) -> Printer {
        let mut printer = Printer { format, table: Table::new(&columns), columns, env, rows: 0, text: String::new() };
        let names: Vec<_> = printer.columns.iter().map(|column| Some(column.name.as_str())).collect();
        let text = &mut printer.text;
        match format {
            OutputFormat::Table => {}
            OutputFormat::Csv => write_csv(&names, text),
            OutputFormat::Json => text.push('['),
            OutputFormat::Markdown => {
                write_markdown(&names, text);
                text.extend(printer.columns.iter().map(|column| if is_number(&column.ty) { "|--:" } else { "|---" }));
                text.push_str("|\n");
            }
        }
        printer
    }

    pub fn add(&mut self, chunk: &Chunk) -> String {
        for row in chunk.texts() {
            match self.format {
                OutputFormat::Table => self.table.add(&row, &mut self.text),
                OutputFormat::Csv => write_csv(&row, &mut self.text),
                OutputFormat::Json => self.write_object(&row),
                OutputFormat::Markdown => write_markdown(&row, &mut self.text),
            }
            self.rows += 1;
        }
        std::mem::take(&mut self.text)
    }

    pub fn finish(mut self) -> String {
        match self.format {
            OutputFormat::Table => self.table.finish(&mut self.text),
            OutputFormat::Json => self.text.push_str(if self.rows == 0 { "]\n" } else { "\n]\n" }),
            OutputFormat::Csv | OutputFormat::Markdown => {}
        }
        self.text
    }

    fn write_object(&mut self, row: &[Option<&str>]) {
        let member = |(Field { name, ty }, text): (&Field, &Option<&str>)| {
            format!("{}: {}", quoted(name), text.map_or("null".to_owned(), |text| as_json(text, ty, &self.env)))
        };
        let members: Vec<_> = self.columns.iter().zip(row).map(member).collect();
        self.text.extend([if self.rows == 0 { "\n{" } else { ",\n{" }, &members.join(", "), "}"]);
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn as_json(text: &str, ty: &SqlType, env: &Environment) -> String {
    match ty {
        SqlType::Bool => (text == "t").to_string(),
        SqlType::Json | SqlType::Jsonb => text.to_owned(),
        // NaN and the infinities are no numbers to JSON.
        _ if is_number(ty) && text.ends_with(|last: char| last.is_ascii_digit()) => text.to_owned(),
        SqlType::Array(_)
            if !text.starts_with("{{")
                && let Ok(list) = parse_text(text, ty, env).and_then(|array| to_json(&array, ty)) =>
        {
            let mut bytes = Vec::new();
            write_json(&list, &mut bytes);
            String::from_utf8_lossy(&bytes).into_owned()
        }
        _ => quoted(text),
    }
}

/// As COPY writes it: NULL is nothing, and an empty text is quoted.
fn write_csv(row: &[Option<&str>], out: &mut String) {
    for (number, field) in row.iter().enumerate() {
        out.extend((number > 0).then_some(','));
        match *field {
            Some(text) if text.is_empty() || text.contains([',', '"', '\n', '\r']) => {
                out.extend(["\"", &text.replace('"', "\"\""), "\""])
            }
            text => out.extend(text),
        }
    }
    out.push('\n');
}

fn write_markdown(row: &[Option<&str>], out: &mut String) {
    for field in row {
        out.push_str("| ");
        let mut previous = ' ';
        for character in printable(field.unwrap_or_default()).chars() {
            // Within a word, an underscore means nothing.
            let is_markup = "\\|*`[]<>&~$".contains(character) || character == '_' && !previous.is_alphanumeric();
            out.extend(is_markup.then_some('\\').into_iter().chain([character]));
            previous = character;
        }
        out.push(' ');
    }
    out.push_str("|\n");
}
