//! Makes rows of one width from records.

use bytes::Bytes;
use veer_expr::error;

use super::records::{Dialect, Records};
use crate::file_format::text::cells::{Cells, Fault, Places, Span};

#[derive(Clone)]
pub struct Grid {
    pub dialect: Dialect,
    pub width: usize,
    /// The fields of the header, which files that were put together repeat.
    pub header: Vec<Vec<u8>>,
    pub null: Option<Vec<u8>>,
    pub pads_rows: bool,
}

impl Grid {
    /// `footer_rows` at its end may have any fields, and are left out.
    pub fn split(&self, text: Bytes, footer_rows: usize) -> Result<Cells, Fault> {
        let (mut records, mut spans, mut rows) = (Records::new(&text, self.dialect), Vec::new(), Vec::new());
        spans.reserve(text.len() / 6);
        let mut misfit = None;
        while let Some(start) = records.next(&mut spans)? {
            let first = rows.len() * self.width;
            let fields = &spans[first..];
            let is_blank = |span: &Span| records.get(*span).trim_ascii().is_empty();
            let is_header = || self.header.len() > 1 && fields.iter().map(|it| records.get(*it)).eq(&self.header);
            // A writer quotes a row's only value if it is empty, so that the line is not blank.
            let is_quoted = || self.width == 1 && Some(text[start]) == self.dialect.quote;
            if fields.iter().all(is_blank) && !is_quoted() || is_header() {
                spans.truncate(first);
                continue;
            }
            let fits = fields.get(self.width..).map_or(self.pads_rows, |beyond| beyond.iter().all(is_blank));
            if !fits && misfit.is_none() {
                misfit = Some((rows.len(), self.misfit(start, fields.len())));
            }
            spans.resize(first + self.width, Span::default());
            rows.push(start as u32);
            if misfit.as_ref().is_some_and(|(row, _)| row + footer_rows < rows.len()) {
                break;
            }
        }
        let footer = rows.split_off(rows.len().saturating_sub(footer_rows));
        let end_of_rows = footer.first().map_or(text.len(), |&start| start as usize);
        spans.truncate(rows.len() * self.width);
        if let Some((_, fault)) = misfit.filter(|(row, _)| *row < rows.len()) {
            return Err(fault);
        }
        if self.null.is_some() || memchr::memchr(0, &text).is_some() {
            self.clean(&mut records, &mut spans);
        }
        let unescaped = records.unescaped;
        Ok(Cells { text, unescaped, rows, end_of_rows, places: Places::Grid(spans, self.width) })
    }

    /// Empties the cells that stand for NULL, and replaces NUL, which SQL's text cannot hold.
    fn clean(&self, records: &mut Records, spans: &mut [Span]) {
        for span in spans {
            let cell = records.get(*span);
            if Some(cell) == self.null.as_deref() {
                *span = Span::default();
            } else if cell.contains(&0) {
                let replaced = String::from_utf8_lossy(cell).replace('\0', "\u{fffd}");
                let start = records.text.len() + records.unescaped.len();
                records.unescaped.extend_from_slice(replaced.as_bytes());
                *span = Span::new(start, start + replaced.len());
            }
        }
    }

    fn misfit(&self, start: usize, fields: usize) -> Fault {
        let (width, plural) = (self.width, if fields == 1 { "" } else { "s" });
        let error = error!(BAD_COPY_FILE_FORMAT, "it has {fields} field{plural}, where {width} are expected");
        let hint = match fields < width {
            true => "The option null_padding fills short rows with NULLs, and footer_rows leaves out the last rows.",
            false => "The options delim, quote and skip say how the file is laid out.",
        };
        Fault::new(start, error.with_hint(hint))
    }
}
