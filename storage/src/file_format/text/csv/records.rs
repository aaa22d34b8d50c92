//! Splits CSV into fields.
//!
//! Plain fields, and quoted ones without escapes, are found by their special bytes, 64 at a time, and are never copied.
//! `csv-core` reads the others.

use csv_core::{ReadFieldResult, ReaderBuilder};
use veer_expr::error;
use wide::u8x16;

use crate::file_format::text::cells::{Fault, Span};

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    /// Spaces around a field are no part of it, unless they are quoted.
    pub trims: bool,
}

/// Finds the delimiters, quotes, escapes and line ends of a text in order.
struct Specials<'a> {
    text: &'a [u8],
    wanted: [u8x16; 5],
    /// A bit for each of the 64 bytes from `base` that is special and has not been given.
    mask: u64,
    base: usize,
}

impl Specials<'_> {
    #[inline]
    fn mask_at(&self, base: usize) -> u64 {
        let mut padded = [0; 64];
        let rest = &self.text[base..];
        let bytes = rest.first_chunk::<64>().unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let mut mask = 0;
        for (number, &lane) in bytes.as_chunks::<16>().0.iter().enumerate() {
            let lane = u8x16::from_array(lane);
            let found = self.wanted.iter().fold(u8x16::ZERO, |found, &wanted| found | lane.simd_eq(wanted));
            mask |= u64::from(found.to_bitmask()) << (16 * number);
        }
        mask
    }

    /// The length of the text, once there is no more.
    #[inline]
    fn next(&mut self) -> usize {
        while self.mask == 0 {
            self.base += 64;
            if self.base >= self.text.len() {
                self.base = self.text.len();
                return self.base;
            }
            self.mask = self.mask_at(self.base);
        }
        let at = self.base + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        at
    }

    fn restart(&mut self, at: usize) {
        self.base = at.min(self.text.len());
        self.mask = self.mask_at(self.base);
    }
}

pub struct Records<'a> {
    pub text: &'a [u8],
    dialect: Dialect,
    specials: Specials<'a>,
    /// Where the next one starts.
    pub position: usize,
    pub unescaped: Vec<u8>,
    library: Option<csv_core::Reader>,
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect) -> Records<'a> {
        let Dialect { delimiter, quote, escape, .. } = dialect;
        let wanted = [delimiter, b'\n', b'\r', quote.unwrap_or(b'\n'), escape.unwrap_or(b'\n')].map(u8x16::splat);
        let mut specials = Specials { text, wanted, mask: 0, base: 0 };
        specials.restart(0);
        Records { text, dialect, specials, position: 0, unescaped: Vec::new(), library: None }
    }

    pub fn get(&self, span: Span) -> &[u8] {
        let (start, end, length) = (span.start as usize, span.end as usize, self.text.len());
        self.text.get(start..end).unwrap_or_else(|| &self.unescaped[start - length..end - length])
    }

    /// Appends the fields of the next record, and gives where it starts. An empty line has one field.
    #[inline]
    pub fn next(&mut self, fields: &mut Vec<Span>) -> Result<Option<usize>, Fault> {
        let (text, Dialect { delimiter, quote, comment, .. }) = (self.text, self.dialect);
        while comment.is_some() && text.get(self.position).copied() == comment {
            let rest = &text[self.position..];
            self.position += memchr::memchr2(b'\n', b'\r', rest).map_or(rest.len(), |end| end + 1);
            self.specials.restart(self.position);
        }
        let (first, mut start) = (self.position, self.position);
        if first >= text.len() {
            return Ok(None);
        }
        loop {
            let mut at = self.specials.next();
            let mut byte = text.get(at).copied().unwrap_or(b'\n');
            if byte == delimiter || is_line_end(byte) {
                fields.push(self.plain(start, at));
            } else if Some(byte) == quote && text[start..at].iter().all(|&byte| byte == b' ') {
                let field;
                (field, at) = self.quoted(at)?;
                fields.push(field);
                byte = text.get(at).copied().unwrap_or(b'\n');
            } else {
                continue;
            }
            start = at + 1;
            if byte == b'\r' && text.get(start) == Some(&b'\n') {
                start = self.specials.next() + 1;
            }
            if byte != delimiter {
                self.position = start.min(text.len());
                return Ok(Some(first));
            }
        }
    }

    #[inline]
    fn plain(&self, start: usize, end: usize) -> Span {
        if !self.dialect.trims {
            return Span::new(start, end);
        }
        let rest = self.text[start..end].trim_ascii_start();
        Span::new(end - rest.len(), end - rest.len() + rest.trim_ascii_end().len())
    }

    /// The field whose quote is at `opening`, and where the delimiter or the line end after it is.
    #[inline]
    fn quoted(&mut self, opening: usize) -> Result<(Span, usize), Fault> {
        let (text, delimiter) = (self.text, self.dialect.delimiter);
        let ends_field = |at: usize| text.get(at).is_none_or(|&byte| byte == delimiter || is_line_end(byte));
        let mut closing = self.specials.next();
        while closing < text.len() && ends_field(closing) {
            closing = self.specials.next();
        }
        if text.get(closing) == Some(&text[opening]) && ends_field(closing + 1) {
            return Ok((Span::new(opening + 1, closing), self.specials.next()));
        }
        self.escaped(opening)
    }

    #[cold]
    fn escaped(&mut self, opening: usize) -> Result<(Span, usize), Fault> {
        let (text, Dialect { delimiter, escape, .. }) = (self.text, self.dialect);
        let (quote, escape) = (text[opening], escape.filter(|&escape| escape != text[opening]));
        let library = self
            .library
            .get_or_insert_with(|| ReaderBuilder::new().delimiter(delimiter).quote(quote).escape(escape).build());
        library.reset();
        let (start, mut at) = (self.unescaped.len(), opening);
        loop {
            // A line end after the last byte ends the field, unless its quote is open.
            let input = if at < text.len() { &text[at..] } else { b"\n" };
            let mut output = [0; 256];
            let (outcome, read, written) = library.read_field(input, &mut output);
            self.unescaped.extend_from_slice(&output[..written]);
            at += read;
            if let ReadFieldResult::Field { .. } = outcome {
                break;
            } else if at > text.len() {
                let error = error!(BAD_COPY_FILE_FORMAT, "a quote is not closed");
                let error = error.with_hint("If quotes are text in this file, give the option quote => ''.");
                return Err(Fault { is_open_quote: true, ..Fault::new(opening, error) });
            }
        }
        let end = at - 1;
        let spaces = text[opening..end].iter().rev().take_while(|&&byte| byte == b' ').count();
        // The library takes a lone quote for the closing one, and what follows for more of the value.
        let quotes = |text: &[u8]| memchr::memchr_iter(quote, text).count();
        let has_lone_quote =
            escape.is_none() && quotes(&text[opening..end]) != 2 + 2 * quotes(&self.unescaped[start..]);
        if has_lone_quote || text[end - spaces - 1] != quote {
            let error = error!(BAD_COPY_FILE_FORMAT, "a quoted field goes on after its closing quote");
            let hint = r"Give the option escape => '\' if a backslash comes before such quotes, or quote => '' if quotes are text.";
            return Err(Fault::new(opening, error.with_hint(hint)));
        }
        self.unescaped.truncate(self.unescaped.len() - spaces);
        self.specials.restart(at);
        let field = Span::new(text.len() + start, text.len() + self.unescaped.len());
        Ok((if field.is_empty() { Span::default() } else { field }, end))
    }
}
