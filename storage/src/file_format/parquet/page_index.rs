//! A column chunk's *offset index*, which says where its pages lie, and its *column index*, which has their bounds.
//!
//! Neither has a checksum. So each is held against the chunk's own metadata, and ignored unless they agree.

use std::ops::Range;
use std::sync::Arc;

use parquet::file::metadata::ColumnChunkMetaData;
use veer_expr::{ColumnStatistics, Physical};

use super::footer::chunk_range;
use super::leaf::Leaf;
use super::statistics::range_of;
use super::thrift::{TRUE, Thrift};
use crate::file::OpenFile;
use crate::file_format::format::{Lookup, Page, PageStatistics};

const LARGEST_INDEX: i32 = 16 << 20;

fn place(offset: Option<i64>, length: Option<i32>, file: &OpenFile) -> Option<Range<u64>> {
    let (start, length) = (u64::try_from(offset?).ok()?, length.filter(|length| (1..LARGEST_INDEX).contains(length))?);
    Some(start..start + length as u64).filter(|range| range.end <= file.size)
}

fn offset_index(chunk: &ColumnChunkMetaData, file: &OpenFile) -> Option<Range<u64>> {
    place(chunk.offset_index_offset(), chunk.offset_index_length(), file)
}

pub fn pages(chunk: &ColumnChunkMetaData, rows: u32, file: &OpenFile) -> Lookup<Option<Arc<[Page]>>> {
    let Some(range) = offset_index(chunk, file) else { return Ok(None) };
    file.require([range.clone()])?;
    Ok(file.read(range).ok().and_then(|bytes| parse_pages(&bytes, chunk_range(chunk), rows)))
}

fn parse_pages(bytes: &[u8], chunk: Range<u64>, rows: u32) -> Option<Arc<[Page]>> {
    let location = |thrift: &mut Thrift| {
        let mut fields = [None; 3];
        thrift.fields(|thrift, id, ty| match fields.get_mut(id.wrapping_sub(1)) {
            Some(field) => thrift.offset().map(|number| *field = Some(number)),
            None => thrift.skip(ty),
        })?;
        let (start, length, first_row) = (fields[0]?, fields[1]?, fields[2]?.try_into().ok()?);
        Some(Page { rows: first_row..rows, bytes: start..start + length })
    };
    let mut pages = Vec::new();
    Thrift::new(bytes).fields(|thrift, id, ty| match id {
        1 => thrift.list(location).map(|all| pages = all),
        _ => thrift.skip(ty),
    })?;
    for next in 1..pages.len() {
        pages[next - 1].rows.end = pages[next].rows.start;
    }
    let (first, last) = (pages.first()?, pages.last()?);
    let fills_chunk = first.rows.start == 0 && first.bytes.start >= chunk.start && last.bytes.end == chunk.end;
    let is_tiled = pages.windows(2).all(|pair| pair[0].bytes.end == pair[1].bytes.start);
    (fills_chunk && is_tiled && pages.iter().all(|page| !page.rows.is_empty())).then(|| pages.into())
}

/// `whole` is what can be trusted of the chunk.
pub fn statistics(
    chunk: &ColumnChunkMetaData,
    rows: u32,
    leaf: &Leaf,
    whole: &ColumnStatistics,
    file: &OpenFile,
) -> Lookup<Option<PageStatistics>> {
    let bounds = place(chunk.column_index_offset(), chunk.column_index_length(), file);
    let (Some(bounds), Some(offsets), Some(_)) = (bounds, offset_index(chunk, file), &whole.range) else {
        return Ok(None);
    };
    file.require([bounds.clone(), offsets])?;
    let Some(pages) = pages(chunk, rows, file)? else { return Ok(None) };
    let stored_high = chunk.statistics().and_then(|written| written.max_bytes_opt());
    let statistics =
        file.read(bounds).ok().and_then(|bytes| parse_statistics(&bytes, &pages, leaf, whole, stored_high));
    Ok(statistics.map(|statistics| PageStatistics { pages, statistics }))
}

fn parse_statistics(
    bytes: &[u8],
    pages: &[Page],
    leaf: &Leaf,
    whole: &ColumnStatistics,
    stored_high: Option<&[u8]>,
) -> Option<Vec<ColumnStatistics>> {
    let (mut only_nulls, mut lows, mut highs, mut nulls) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    Thrift::new(bytes).fields(|thrift, id, ty| match id {
        1 => thrift.list(|thrift| Some(thrift.byte()? == TRUE)).map(|all| only_nulls = all),
        2 => thrift.list(Thrift::binary).map(|all| lows = all),
        3 => thrift.list(Thrift::binary).map(|all| highs = all),
        5 => thrift.list(Thrift::offset).map(|all| nulls = all),
        _ => thrift.skip(ty),
    })?;
    if [only_nulls.len(), lows.len(), highs.len()] != [pages.len(); 3] {
        return None;
    }
    let are_nulls_counted = nulls.len() == pages.len() && Some(nulls.iter().sum()) == whole.nulls;
    let of_page = |number: usize| {
        let counted = nulls.get(number).copied();
        let is_all_null = counted == Some(pages[number].rows.len() as u64);
        match (only_nulls[number], is_all_null) {
            (true, true) => Some(ColumnStatistics { nulls: counted, ..ColumnStatistics::default() }),
            (false, false) => {
                let range = Some(range_of(lows[number], highs[number], leaf, None)?);
                Some(ColumnStatistics { range, nulls: counted.filter(|_| are_nulls_counted), distinct: None })
            }
            _ => None,
        }
    };
    let statistics: Vec<_> = (0..pages.len()).map(of_page).collect::<Option<_>>()?;
    let reaches_high = highs.iter().any(|high| Some(*high) >= stored_high);
    agree(&statistics, whole, leaf, reaches_high)?.then_some(statistics)
}

/// Whether the pages together reach the chunk's bounds. Only those of strings and floats are ever looser.
fn agree(pages: &[ColumnStatistics], whole: &ColumnStatistics, leaf: &Leaf, reaches_high: bool) -> Option<bool> {
    let ranges = || pages.iter().filter_map(|page| page.range.as_ref());
    let (least, greatest) = (ranges().map(|(low, _)| low).min()?, ranges().map(|(_, high)| high).max()?);
    let (low, high) = whole.range.as_ref()?;
    Some(match leaf.ty.physical() {
        Physical::F64 => least <= low,
        // An upper bound of text is widened by what it shares with the lower one, so the stored ones are compared.
        Physical::Bytes => least <= low && reaches_high,
        _ => least == low && greatest == high,
    })
}
