//! The first pass over a CSV file.

mod grid;
mod head;
mod records;

use bytes::Bytes;
use veer_expr::{Result, Structure, bail, error};

use self::grid::Grid;
use self::records::{Dialect, Records};
use super::blocks::{self, Failure, check_utf8, count_lines, end_of_lines};
use super::cells::{Cells, Fault};
use super::evidence::{Evidence, Habits};
use super::options::TextOptions;
use super::plain::{Plain, start_of_text};
use super::reader::{Group, Surveyed, TextColumn, declare_types};
use super::reading::Reading;
use crate::store::Io;

/// The first that holds a few lines is looked at.
const HEAD_BYTES: [u64; 3] = [128 << 10, 4 << 20, 64 << 20];
const MOST_COLUMNS: usize = 32_767;
const TOTAL_WORDS: [&str; 4] = ["total", "totals", "grand total", "sum"];

pub fn survey(text: &Plain, name: &str, options: &TextOptions, io: &Io) -> Result<Surveyed> {
    let mut first = Bytes::new();
    for bytes in HEAD_BYTES {
        first = text.head(bytes)?;
        if first.len() as u64 == text.size() || count_lines(&first) > 20 + options.skip.unwrap_or(0) as u64 {
            break;
        }
    }
    let is_tsv = super::name::split(name).is_some_and(|(_, suffix)| suffix.eq_ignore_ascii_case("tsv"));
    let (mark, is_whole) = (start_of_text(&first), first.len() as u64 == text.size());
    let head = head::read(&first[mark..], is_whole, if is_tsv { b'\t' } else { b',' }, options)?;
    if head.width > MOST_COLUMNS {
        bail!(TOO_MANY_COLUMNS, "it has more than {MOST_COLUMNS} columns");
    }
    let start = ((mark + head.end) as u64, 1 + count_lines(&first[..mark + head.end]));
    let null = options.null.clone().map(String::into_bytes);
    let grid =
        Grid { dialect: head.dialect, width: head.width, header: head.header, null, pads_rows: options.pads_rows };

    let footer_rows = options.footer_rows.unwrap_or(0);
    let look = |block: Bytes, is_last: bool| {
        check_utf8(&block)?;
        let cells = grid.split(block, if is_last { footer_rows } else { 0 })?;
        if is_last && options.footer_rows.is_none() {
            check_has_no_total(&cells, grid.width)?;
        }
        let evidence = (0..grid.width).map(|column| evidence_of(&cells, column, options)).collect();
        Ok(Group { rows: cells.rows.len() as u32, bytes: cells.end_of_rows, evidence })
    };
    let dialect = grid.dialect;
    let mut groups = match blocks::survey(text, start, io, |text| end_by_quotes(text, dialect), look)? {
        Err(Failure { fault: Fault { is_open_quote: true, .. }, is_at_end: false, .. }) => {
            blocks::survey(text, start, io, |text| end_of_records(text, dialect), look)??
        }
        outcome => outcome?,
    };
    if let Some(last) = groups.last_mut() {
        last.bytes.end = last.bytes.start + last.found.bytes as u64;
    }
    let columns = columns(&grid, groups.iter().map(|group| &group.found.evidence[..]), options)?;
    Ok(Surveyed { columns, groups, split: Box::new(move |text| grid.split(text, 0)) })
}

fn evidence_of(cells: &Cells, column: usize, options: &TextOptions) -> Evidence {
    let mut evidence = Evidence::for_cells(options);
    for span in cells.spans(column).filter(|span| !span.is_empty()) {
        evidence.add(cells.get(span), options);
        if evidence.is_text() {
            break;
        }
    }
    evidence
}

/// A line end lies between fields if an even number of quotes come before it. A quote within a plain field upsets that,
/// and a block that is then cut wrongly ends with an open quote.
fn end_by_quotes(text: &[u8], dialect: Dialect) -> Option<usize> {
    let count = |text: &[u8]| dialect.quote.map_or(0, |quote| memchr::memchr_iter(quote, text).count());
    let last = end_of_lines(text)?;
    let (mut end, mut quotes) = (last, count(&text[..last]));
    while quotes % 2 == 1 {
        let Some(earlier) = end_of_lines(&text[..end - 1]) else { return Some(last) };
        (end, quotes) = (earlier, quotes - count(&text[earlier..end]));
    }
    Some(end)
}

/// Exact, but it splits each block twice, and once on a single thread.
fn end_of_records(text: &[u8], dialect: Dialect) -> Option<usize> {
    let (lines, mut fields) = (&text[..end_of_lines(text)?], Vec::new());
    let mut records = Records::new(lines, dialect);
    loop {
        fields.clear();
        match records.next(&mut fields) {
            Ok(Some(_)) => {}
            Err(Fault { is_open_quote: true, .. }) => return (records.position > 0).then_some(records.position),
            _ => return Some(lines.len()),
        }
    }
}

/// Sums would count its values twice.
fn check_has_no_total(cells: &Cells, width: usize) -> Result<(), Fault> {
    let last = (0..width).filter_map(|column| cells.spans(column).last());
    let filled: Vec<_> = last.map(|span| cells.get(span).trim_ascii()).filter(|cell| !cell.is_empty()).collect();
    let is_total = |cell: &[u8]| {
        TOTAL_WORDS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(cell.strip_suffix(b":").unwrap_or(cell)))
    };
    let is_amount = |cell: &&[u8]| cell.iter().any(u8::is_ascii_digit) && !cell.iter().any(u8::is_ascii_alphabetic);
    // In a column of labels, the word may come again and again.
    let is_alone =
        || (0..width).flat_map(|column| cells.spans(column)).filter(|&it| is_total(cells.get(it))).count() == 1;
    match (&filled[..], cells.rows.last()) {
        ([label, amounts @ ..], Some(&start))
            if is_total(label)
                && !amounts.is_empty()
                && amounts.iter().all(is_amount)
                && cells.rows.len() > 2
                && is_alone() =>
        {
            let error = error!(BAD_COPY_FILE_FORMAT, "it may be the totals of the rows above, or a row of data");
            Err(Fault::new(
                start as usize,
                error.with_hint("Give the option footer_rows => 1 to leave it out, or 0 to keep it."),
            ))
        }
        _ => Ok(()),
    }
}

fn columns<'a>(
    grid: &Grid,
    groups: impl Iterator<Item = &'a [Evidence]>,
    options: &TextOptions,
) -> Result<Vec<TextColumn>> {
    let mut evidence = vec![Evidence::for_cells(options); grid.width];
    for group in groups {
        evidence.iter_mut().zip(group).for_each(|(all, own)| all.merge(own));
    }
    let habits = Habits::new(evidence.iter(), grid.dialect.delimiter, options);
    let written = |place: usize| grid.header.get(place).map(|name| String::from_utf8_lossy(name).trim().to_owned());
    let mut columns = Vec::new();
    for (place, evidence) in evidence.iter().enumerate() {
        let (reading, fault) = evidence.reading(&habits);
        let name = written(place).filter(|name| !name.is_empty()).unwrap_or_else(|| format!("column{place}"));
        columns.push(TextColumn { name, reading, fault, structure: Structure::Opaque });
    }
    for (column, field) in columns.iter_mut().zip(&options.columns) {
        column.name.clone_from(&field.name);
        column.declare(&field.ty);
    }
    // A delimiter at the end of each line makes no column.
    while options.columns.is_empty()
        && columns.last().is_some_and(|last| last.reading == Reading::Null)
        && written(columns.len() - 1).is_none_or(|name| name.is_empty())
    {
        columns.pop();
    }
    declare_types(&mut columns, options)?;
    Ok(columns)
}
