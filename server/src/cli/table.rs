//! Rows as a table, which fits the terminal if it goes to one.

use console::{Term, truncate_str};
use unicode_width::UnicodeWidthStr;
use veer_expr::Field;

use super::report::printable;
use crate::session::is_number;

/// Column widths come from the first rows, so that a large result streams.
const MEASURED_ROWS: usize = 10_000;
/// No text is cut shorter. If that is not enough, each row is printed as a list.
const LEAST_WIDTH: usize = 19;
/// What stands between two columns.
const GAP: usize = 3;

struct Column {
    name: String,
    is_number: bool,
    width: usize,
    is_cut: bool,
}

pub struct Table {
    columns: Vec<Column>,
    pending: Vec<Vec<String>>,
    /// Those already written.
    rows: usize,
    is_list: bool,
}

impl Table {
    pub fn new(fields: &[Field]) -> Table {
        let column = |field: &Field| Column {
            name: printable(&field.name),
            is_number: is_number(&field.ty),
            width: 0,
            is_cut: false,
        };
        Table { columns: fields.iter().map(column).collect(), pending: Vec::new(), rows: 0, is_list: false }
    }

    pub fn add(&mut self, row: &[Option<&str>], out: &mut String) {
        self.pending.push(row.iter().map(|text| printable(text.unwrap_or_default())).collect());
        if self.pending.len() == MEASURED_ROWS {
            self.write(out);
        }
    }

    pub fn finish(&mut self, out: &mut String) {
        self.write(out);
        out.push_str(&format!("({} {})\n", self.rows, if self.rows == 1 { "row" } else { "rows" }));
    }

    fn write(&mut self, out: &mut String) {
        if self.rows == 0 {
            self.measure();
        }
        if self.rows == 0 && !self.is_list {
            self.write_row(&self.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>(), out);
            let rules: Vec<_> = self.columns.iter().map(|column| "-".repeat(column.width + 2)).collect();
            out.extend([&rules.join("+"), "\n"]);
        }
        for row in std::mem::take(&mut self.pending) {
            self.rows += 1;
            if self.is_list { self.write_list(&row, out) } else { self.write_row(&row, out) }
        }
    }

    fn measure(&mut self) {
        for (number, column) in self.columns.iter_mut().enumerate() {
            column.width = self.pending.iter().map(|row| row[number].width()).fold(column.name.width(), usize::max);
        }
        // One column, such as a plan, reads better wrapped.
        let terminal = Some(Term::stdout()).filter(|terminal| terminal.is_term() && self.columns.len() > 1);
        let Some((_, room)) = terminal.and_then(|terminal| terminal.size_checked()) else { return };
        let capped = |column: &Column, cap: usize| if column.is_number { column.width } else { column.width.min(cap) };
        let fits = |cap: &usize| {
            self.columns.iter().map(|column| capped(column, *cap) + GAP).sum::<usize>() - 1 <= room.into()
        };
        match (LEAST_WIDTH..=room.into()).rev().find(fits) {
            Some(cap) => {
                for column in &mut self.columns {
                    (column.is_cut, column.width) = (capped(column, cap) < column.width, capped(column, cap));
                }
            }
            None => self.is_list = !self.pending.is_empty(),
        }
    }

    fn write_row(&self, row: &[String], out: &mut String) {
        let cells = row.iter().zip(&self.columns).map(|(text, column)| {
            let text = if column.is_cut { truncate_str(text, column.width, "…") } else { text.into() };
            let padding = " ".repeat(column.width.saturating_sub(text.width()));
            if column.is_number { format!(" {padding}{text} ") } else { format!(" {text}{padding} ") }
        });
        out.extend([cells.collect::<Vec<_>>().join("|").trim_end(), "\n"]);
    }

    fn write_list(&self, row: &[String], out: &mut String) {
        let width = self.columns.iter().map(|column| column.name.width()).max().unwrap_or(0);
        out.push_str(&format!("-[ row {} ]-\n", self.rows));
        for (text, Column { name, .. }) in row.iter().zip(&self.columns) {
            out.extend([format!("{name}{} | {text}", " ".repeat(width - name.width())).trim_end(), "\n"]);
        }
    }
}
