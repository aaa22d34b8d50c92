//! What a footer can be trusted to say of one column chunk, in the file's own type.

use bytes::Bytes;
use parquet::basic::ColumnOrder;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;
use veer_expr::{ColumnStatistics, Physical, SqlType, Value};

use super::leaf::Leaf;
use super::plain::Take;
use super::writer::Writer;
use crate::file_format::layout::Layout;
use crate::types::text;

pub fn trusted(footer: &ParquetMetaData, writer: Writer, group: usize, column: usize, leaf: &Leaf) -> ColumnStatistics {
    let group = footer.row_group(group);
    let chunk = group.column(column);
    let written = chunk.statistics();
    let orders = footer.file_metadata().column_orders();
    let order = orders.and_then(|orders| orders.get(column).copied()).unwrap_or(ColumnOrder::UNDEFINED);
    let bounds = written.filter(|_| !writer.may_have_wrong_bounds(chunk, leaf));
    let range = bounds.and_then(|written| trusted_range(written, order, leaf));
    let nulls = match written.and_then(Statistics::null_count_opt) {
        _ if leaf.may_hide_nulls() => None,
        _ if chunk.column_descr().max_def_level() == 0 => Some(0),
        // Writers differ on whether a NULL above a leaf counts.
        _ if writer.may_miscount_nulls(chunk) || chunk.column_path().parts().len() > 1 => None,
        // Bounds are those of some value.
        Some(nulls) if nulls == group.num_rows() as u64 && range.is_some() => None,
        nulls => nulls.filter(|&nulls| nulls <= group.num_rows() as u64),
    };
    let distinct = written.and_then(Statistics::distinct_count_opt).filter(|&distinct| distinct > 0);
    ColumnStatistics { range, nulls, distinct }
}

fn trusted_range(written: &Statistics, order: ColumnOrder, leaf: &Leaf) -> Option<(Value, Value)> {
    // The deprecated fields were filled by signed comparison, of numbers or of single bytes.
    let is_current = !written.is_min_max_deprecated();
    let has_own_order = is_current && order != ColumnOrder::UNDEFINED;
    let is_trusted = match leaf.layout {
        Layout::Int96 | Layout::Interval | Layout::VariableDecimal => false,
        // These are not ordered as their text is.
        Layout::Text if !matches!(leaf.ty, SqlType::Text | SqlType::Varchar(_)) => false,
        Layout::Binary if leaf.ty == SqlType::Numeric => false,
        Layout::FixedBinary(_) if leaf.ty == SqlType::Numeric => has_own_order,
        Layout::UInt32 | Layout::UInt64 | Layout::FixedDecimal(_) | Layout::Float16 => has_own_order,
        Layout::Text | Layout::Binary | Layout::FixedBinary(_) => is_current,
        _ => true,
    };
    if !is_trusted || order == ColumnOrder::UNKNOWN {
        return None;
    }
    range_of(written.min_bytes_opt()?, written.max_bytes_opt()?, leaf, written.nan_count_opt())
}

/// Whether the bounds of a chunk, if it has trusted ones, are values that occur in it.
pub fn are_exact(chunk: &ColumnChunkMetaData, writer: Writer, leaf: &Leaf) -> bool {
    let Some(written) = chunk.statistics().filter(|_| writer.is_in_wide_use() && leaf.is_as_stored()) else {
        return false;
    };
    // Writers shorten strings, and move the zeros of floats outwards.
    match leaf.ty.physical() {
        _ if matches!(leaf.layout, Layout::FixedDecimal(_)) => true,
        Physical::Bool | Physical::I32 | Physical::I64 | Physical::I128 => {
            written.min_is_exact() && written.max_is_exact()
        }
        _ => false,
    }
}

/// From the stored bounds of a chunk or a page.
pub fn range_of(low: &[u8], high: &[u8], leaf: &Leaf, nans: Option<u64>) -> Option<(Value, Value)> {
    if leaf.layout == Layout::Text {
        let [low, high] = [low, high].map(|bound| std::str::from_utf8(bound).ok().filter(|text| !text.contains('\0')));
        let (low, high) = low.zip(high).filter(|(low, high)| low <= high)?;
        return Some((Value::text(low), Value::text(&text::upper_bound(low, high))));
    }
    let decode = |bytes: &[u8]| {
        let prefix = if leaf.layout.is_variable() { &(bytes.len() as u32).to_le_bytes()[..] } else { &[] };
        let plain = leaf.layout.plain(Bytes::from([prefix, bytes].concat()), 1).ok()?;
        Some(leaf.convert(plain.take(Take::Range(0..1)).ok()?).ok()?.get(0))
    };
    let (low, mut high) = (decode(low)?, decode(high)?);
    if low > high || high.as_float().is_some_and(f64::is_nan) {
        return None;
    }
    // Writers leave NaN out of the bounds, yet it is greater than every number.
    if matches!(leaf.ty, SqlType::Float4 | SqlType::Float8) && nans != Some(0) {
        high = Value::Float(f64::NAN);
    }
    leaf.bounds(low, high)
}
