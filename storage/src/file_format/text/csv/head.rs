//! Finds a file's delimiter, any title above its table, and its header, from its first lines.

use veer_expr::{Result, error};

use super::records::{Dialect, Records};
use crate::file_format::text::blocks::{check_utf8, count_lines, end_of_lines};
use crate::file_format::text::cells::Fault;
use crate::file_format::text::evidence::{Evidence, is_null_word};
use crate::file_format::text::options::TextOptions;

const SAMPLED_ROWS: usize = 200;
const MOST_TITLE_ROWS: usize = 50;
/// Of those that fit equally well, the first is taken: it is the least likely to be part of a value.
const DELIMITERS: [u8; 5] = [1, b'\t', b';', b'|', b','];

pub struct Head {
    pub dialect: Dialect,
    pub width: usize,
    /// Empty if there is none.
    pub header: Vec<Vec<u8>>,
    /// Where the first row starts.
    pub end: usize,
}

/// A record that is not blank.
struct Row {
    start: usize,
    end: usize,
    cells: Vec<Vec<u8>>,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
    }
}

/// Up to the first fault.
fn sample(text: &[u8], dialect: Dialect) -> Vec<Row> {
    let (mut records, mut fields, mut rows) = (Records::new(text, dialect), Vec::new(), Vec::new());
    while rows.len() < SAMPLED_ROWS
        && let Ok(Some(start)) = records.next(&mut fields)
    {
        let cells = fields.drain(..).map(|span| records.get(span).to_vec()).collect();
        rows.extend(Some(Row { start, end: records.position, cells }).filter(|row| row.filled() > 0));
    }
    rows
}

/// The commonest number of fields, and how many rows have it. Of equally common ones, the greatest.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let mut widths: Vec<_> = rows.iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    widths.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).max_by_key(|&(_, count)| count).unwrap_or_default()
}

fn find_dialect(text: &[u8], usual_delimiter: u8, options: &TextOptions) -> Dialect {
    let TextOptions { quote, escape, comment, .. } = *options;
    let may_escape =
        escape.is_none() && quote.is_some_and(|quote| memchr::memmem::find(text, &[b'\\', quote]).is_some());
    let with = |delimiter| {
        let plain = Dialect { delimiter, quote, escape, comment, trims: options.trim == Some(true) };
        // As Spark and MySQL write quotes.
        let escaped = Dialect { escape: Some(b'\\'), ..plain };
        let fitting_rows = |dialect| usual_width(&sample(text, dialect)).1;
        if may_escape && fitting_rows(escaped) > fitting_rows(plain) { escaped } else { plain }
    };
    // A delimiter must part the rows from some header on, and not only the values.
    let fit = |&delimiter: &u8| {
        let rows = sample(text, with(delimiter));
        let (width, count) = usual_width(&rows);
        let starts_well = rows.iter().find(|row| row.cells.len() == width).is_some_and(|first| {
            first.start == rows[0].start
                || is_all_text(first, options) && (width > 2 || rows.len() > count + 1 || is_title(text, &rows[0]))
        });
        (width > 1 && starts_well).then_some((count, delimiter == usual_delimiter && delimiter != b',', width))
    };
    let best = DELIMITERS.iter().rev().filter_map(|it| Some((fit(it)?, *it))).max_by_key(|(fit, _)| *fit);
    with(options.delimiter.or(best.map(|(_, delimiter)| delimiter)).unwrap_or(usual_delimiter))
}

/// Whether a line of one field is rather a title than the name of the only column.
fn is_title(text: &[u8], row: &Row) -> bool {
    let line = text[row.start..row.end].trim_ascii();
    line.iter().any(|byte| b" :=#".contains(byte)) || text.get(row.end).is_some_and(u8::is_ascii_whitespace)
}

fn evidence<'a>(cells: impl Iterator<Item = &'a Vec<u8>>, options: &TextOptions) -> Evidence {
    let mut evidence = Evidence::for_any_cells();
    let is_null = |cell: &[u8]| cell.is_empty() || options.null.as_ref().is_some_and(|null| null.as_bytes() == cell);
    cells.filter(|cell| !is_null(cell)).for_each(|cell| evidence.add(cell, options));
    evidence
}

fn is_typed(cell: &Vec<u8>, options: &TextOptions) -> bool {
    evidence([cell].into_iter(), options).is_typed()
}

fn is_all_text(row: &Row, options: &TextOptions) -> bool {
    !row.cells.iter().any(|cell| is_typed(cell, options))
}

/// The columns in which `rows` have only values that are not text.
fn typed_columns(rows: &[Row], width: usize, options: &TextOptions) -> Vec<usize> {
    (0..width)
        .filter(|&column| evidence(rows.iter().filter_map(|row| row.cells.get(column)), options).is_typed())
        .collect()
}

/// The first row is one unless it looks like those below it.
fn has_header(rows: &[Row], options: &TextOptions) -> bool {
    let [first, rest @ ..] = rows else { return false };
    let is_name = |cell: &Vec<u8>| evidence([cell].into_iter(), options).is_text();
    if !options.columns.is_empty() {
        let pairs = || first.cells.iter().zip(&options.columns);
        let misfits =
            pairs().filter(|(_, field)| !field.ty.is_string()).map(|(cell, _)| is_name(cell)).collect::<Vec<_>>();
        let named = pairs().filter(|(cell, field)| cell.trim_ascii().eq_ignore_ascii_case(field.name.as_bytes()));
        let has_value = pairs().any(|(cell, field)| !field.ty.is_string() && is_typed(cell, options));
        let is_named = named.count() * 2 > if has_value { first.cells.len() } else { 0 };
        return is_named || !misfits.is_empty() && !misfits.contains(&false);
    }
    let differs = |column: usize| evidence(rows.iter().filter_map(|row| row.cells.get(column)), options).is_text();
    is_all_text(first, options)
        || names_years(first, rest)
        || numbers_columns(first)
        || typed_columns(rest, first.cells.len(), options).into_iter().any(differs)
}

fn integers(row: &Row) -> Vec<i32> {
    row.cells.iter().filter_map(|cell| std::str::from_utf8(cell).ok()?.parse().ok()).collect()
}

fn names_years(first: &Row, rest: &[Row]) -> bool {
    let are_years = |numbers: &[i32]| numbers.len() > 1 && numbers.iter().all(|year| (1800..2200).contains(year));
    let years = integers(first);
    let is_even = || years.windows(2).all(|pair| pair[1] - pair[0] == years[1] - years[0]);
    are_years(&years)
        && (1..=10).contains(&(years[1] - years[0]).abs())
        && is_even()
        && !rest.iter().all(|row| are_years(&integers(row)))
}

/// As pandas names columns that have no names, after that of its index.
fn numbers_columns(first: &Row) -> bool {
    first.cells[0].is_empty() && integers(first).into_iter().eq(0..first.cells.len() as i32 - 1)
}

/// How many of the first rows are a title or notes. They are left out only above a clear header.
fn title_rows(text: &[u8], rows: &[Row], width: usize, options: &TextOptions) -> usize {
    // Rows may end with delimiters that part nothing.
    let extent = |row: &Row| row.cells.iter().rposition(|cell| !cell.trim_ascii().is_empty()).map_or(0, |it| it + 1);
    let used = rows.iter().filter(|row| row.cells.len() == width).map(extent).max().unwrap_or(width);
    let is_followed_by_blank =
        |row: &Row| rows.iter().any(|next| next.start > row.end) && !rows.iter().any(|it| it.start == row.end);
    let is_short = |row: &Row| {
        !(used..=width).contains(&row.cells.len())
            && (is_followed_by_blank(row) || text[row.start] == b'#' || row.filled() <= 2)
    };
    // The column of pandas's index has no name.
    let is_sparse =
        |row: &Row| options.header_rows.is_none() && row.filled() <= used / 2 && (used > 2 || !row.cells[0].is_empty());
    let count = rows.iter().take(MOST_TITLE_ROWS).take_while(|row| is_short(row) || is_sparse(row)).count();
    let (notes, [header, below @ ..]) = rows.split_at(count) else { return 0 };
    // Above nothing but text, a row with few names may as well be the header.
    let is_surely_note =
        |row: &Row| is_short(row) || is_followed_by_blank(row) || row.filled() == 1 && is_title(text, row);
    let is_clear = (used..=width).contains(&header.cells.len())
        && has_header(&rows[count..], options)
        && (notes.last().is_some_and(is_surely_note) || !typed_columns(below, width, options).is_empty());
    if is_clear && width > 1 { count } else { 0 }
}

/// `text` is the start of the file, and all of it if `is_whole`.
pub fn read(text: &[u8], is_whole: bool, usual_delimiter: u8, options: &TextOptions) -> Result<Head> {
    let all = if is_whole { text } else { &text[..end_of_lines(text).unwrap_or(0)] };
    let in_line = |fault: Fault| fault.in_line(1 + count_lines(&all[..fault.offset]));
    if all.iter().take(16).filter(|&&byte| byte == 0).count() > 2 {
        let error = error!(CHARACTER_NOT_IN_REPERTOIRE, "it is not UTF-8, and has no byte order mark");
        return Err(error.with_hint("Name the file's encoding with the option encoding, such as 'utf-16le'."));
    }
    check_utf8(all).map_err(in_line)?;
    let mut skipped =
        Records::new(all, Dialect { delimiter: b',', quote: None, escape: None, comment: None, trims: false });
    for _ in 0..options.skip.unwrap_or(0) {
        skipped.next(&mut Vec::new()).map_err(in_line)?;
    }
    let (offset, text) = (skipped.position, &all[skipped.position..]);

    let mut dialect = find_dialect(text, usual_delimiter, options);
    let mut rows = sample(text, dialect);
    let is_laid_out = options.skip.is_some() || options.header_rows == Some(0) || options.pads_rows;
    let titles = if is_laid_out { 0 } else { title_rows(text, &rows, usual_width(&rows).0, options) };
    let is_spaced = |row: &Row| row.cells.len() > 1 && row.cells[1..].iter().all(|cell| cell.starts_with(b" "));
    if options.trim.is_none() && rows.get(titles).is_some_and(is_spaced) {
        dialect.trims = true;
        rows = sample(text, dialect);
    }
    let rows = &rows[titles.min(rows.len())..];
    let Some(first) = rows.first() else {
        return Ok(Head { dialect, width: options.columns.len().max(1), header: Vec::new(), end: offset });
    };

    let header_rows = options.header_rows.unwrap_or_else(|| has_header(rows, options).into());
    if header_rows == 1 && options.header_rows.is_none() && options.columns.is_empty() {
        check_one_header(rows, options).map_err(|fault| in_line(Fault::new(offset + fault.offset, fault.error)))?;
    }
    Ok(Head {
        dialect,
        width: if options.columns.is_empty() { first.cells.len() } else { options.columns.len() },
        header: if header_rows > 0 { first.cells.clone() } else { Vec::new() },
        end: offset + rows[..header_rows.min(rows.len())].last().map_or(first.start, |last| last.end),
    })
}

/// A row of units or of further names would make text of every column.
fn check_one_header(rows: &[Row], options: &TextOptions) -> Result<(), Fault> {
    let [first, second, rest @ ..] = rows else { return Ok(()) };
    let typed = typed_columns(rest, first.cells.len().min(second.cells.len()), options);
    let is_word = |cell: &Vec<u8>| !cell.trim_ascii().is_empty() && !is_null_word(cell);
    if rest.len() > 1
        && typed.len() > 1
        && is_all_text(second, options)
        && typed.iter().any(|&it| is_word(&second.cells[it]))
    {
        let error = error!(BAD_COPY_FILE_FORMAT, "it may be a second row of the header, or a row of data");
        let hint = "Give the option header_rows => 2 to leave it out, skip => 1 to take the names from it, or header => true to keep it.";
        return Err(Fault::new(second.start, error.with_hint(hint)));
    }
    Ok(())
}
