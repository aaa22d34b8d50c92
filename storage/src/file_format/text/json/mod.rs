//! The first pass over a JSON file, whose rows are objects.

mod lines;
mod members;
mod shapes;

use bytes::Bytes;
use foldhash::HashMap;
pub use lines::{needs_lines, write_lines};
use veer_expr::{Result, Structure, error};

use self::members::Members;
use self::shapes::{Fields, MOST_KEYS, Shape};
use super::blocks::{self, Block, check_utf8, end_of_lines};
use super::cells::{Cells, Fault, Places, Span};
use super::evidence::Habits;
use super::options::TextOptions;
use super::plain::{Plain, start_of_text};
use super::reader::{Group, Surveyed, TextColumn, declare_types};
use super::reading::Reading;
use crate::store::Io;

/// Calls `take` with the offset and the members of each row.
fn each_row<'a>(text: &'a [u8], mut take: impl FnMut(usize, Members<'a>) -> Result<()>) -> Result<(), Fault> {
    let text = check_utf8(text)?;
    let mut start = 0;
    for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]) {
        let line = &text[start..end];
        if !line.trim_ascii().is_empty() {
            let members = serde_json::from_str(line).map_err(|cause| lines::invalid(&cause));
            members.and_then(|members| take(start, members)).map_err(|error| Fault::new(start, error))?;
        }
        start = end + 1;
    }
    Ok(())
}

pub fn survey(text: &Plain, options: &TextOptions, io: &Io) -> Result<Surveyed> {
    let all = parking_lot::Mutex::new(Fields::default());
    let look = |block: Bytes, _| {
        let (mut fields, mut rows) = (Fields::default(), 0);
        each_row(&block, |_, members| {
            rows += 1;
            fields.add(members, 0, options);
            if fields.0.len() > MOST_KEYS && options.columns.is_empty() {
                let error = error!(TOO_MANY_COLUMNS, "its rows have more than {MOST_KEYS} different keys");
                return Err(error.with_hint("Name those that are wanted with the option columns."));
            }
            Ok(())
        })?;
        // Only the keys are kept for each block, so that the columns are in the order of their first rows.
        let keys: Vec<_> = fields.0.keys().cloned().collect();
        all.lock().merge(fields);
        Ok((Group { rows, bytes: block.len(), evidence: Vec::new() }, keys))
    };
    let start = (start_of_text(&text.head(4)?) as u64, 1);
    let surveyed = blocks::survey(text, start, io, end_of_lines, look)??;
    let (mut groups, mut shapes, mut ordered) = (Vec::new(), all.into_inner(), Vec::new());
    for Block { bytes, first_line, found: (group, keys) } in surveyed {
        ordered.extend(keys.iter().filter_map(|key| shapes.0.swap_remove_entry(key)));
        groups.push(Block { bytes, first_line, found: group });
    }
    let (keys, columns) = columns(&ordered, options)?;
    Ok(Surveyed { columns, groups, split: Box::new(move |text| split(text, &keys)) })
}

fn columns(shapes: &[(String, Shape)], options: &TextOptions) -> Result<(Keys, Vec<TextColumn>)> {
    let habits = Habits::new(shapes.iter().filter_map(|(_, shape)| shape.strings()), b',', options);
    let column = |name: &str, shape: &Shape| {
        let (reading, fault) = if options.all_text { (Reading::Text, None) } else { shape.reading(&habits) };
        let structure = if reading == Reading::Document { shape.structure(&habits) } else { Structure::Opaque };
        TextColumn { name: name.to_owned(), reading, fault, structure }
    };
    let (mut places, mut columns) = (HashMap::default(), Vec::new());
    for field in &options.columns {
        let exact = shapes.iter().find(|(key, _)| *key == field.name);
        let found = exact.or_else(|| shapes.iter().find(|(key, _)| key.eq_ignore_ascii_case(&field.name)));
        places.insert(found.map_or(&field.name, |(key, _)| key).clone(), columns.len());
        columns.push(column(&field.name, found.map_or(&Shape::Unknown, |(_, shape)| shape)));
        columns.last_mut().expect("it has just been added").declare(&field.ty);
    }
    for (key, shape) in shapes.iter().filter(|_| options.columns.is_empty()) {
        places.insert(key.clone(), columns.len());
        columns.push(column(if key.is_empty() { "column" } else { key }, shape));
    }
    declare_types(&mut columns, options)?;
    Ok((Keys { places, count: columns.len() }, columns))
}

struct Keys {
    places: HashMap<String, usize>,
    count: usize,
}

fn split(text: Bytes, keys: &Keys) -> Result<Cells, Fault> {
    let (mut rows, mut columns) = (Vec::new(), vec![Vec::new(); keys.count]);
    each_row(&text, |start, members| {
        for (key, value) in members.0 {
            if let Some(&column) = keys.places.get(&*key) {
                let (offset, length) = (value.get().as_ptr().addr() - text.as_ptr().addr(), value.get().len());
                let span = if value.get() == "null" { Span::default() } else { Span::new(offset, offset + length) };
                columns[column].push((rows.len() as u32, span));
            }
        }
        rows.push(start as u32);
        Ok(())
    })?;
    Ok(Cells { end_of_rows: text.len(), text, unescaped: Vec::new(), rows, places: Places::Sparse(columns) })
}
