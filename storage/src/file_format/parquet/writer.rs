//! Which statistics to believe, by the program that wrote them.

use parquet::basic::{Encoding, Type};
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData};
use veer_expr::SqlType;

use super::leaf::Leaf;
use crate::file_format::layout::Layout;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    /// With its major version. It is behind pyarrow, pandas and R's arrow.
    ArrowCpp(u32),
    FastParquet,
    /// Before 2.2. Those before 2 don't give their version.
    OldPolars,
    /// The library that Polars grew out of.
    Arrow2,
    /// In wide use, and with no fault that we know of.
    Reliable,
    Unknown,
}

/// How the names of those start.
const RELIABLE: [&str; 9] =
    ["veer", "parquet-mr", "parquet-cpp-", "parquet-rs", "DuckDB", "impala", "ClickHouse", "datafusion", "delta-rs"];

impl Writer {
    pub fn of(file: &FileMetaData) -> Writer {
        let text = file.created_by().unwrap_or_default();
        let (name, version) = text.split_once(" version ").unwrap_or((text, ""));
        let mut numbers = version.split(['.', ' ', '-']).map(|number| number.parse().unwrap_or(0));
        let version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        match name {
            // Its name before version 4.
            "parquet-cpp" => Writer::ArrowCpp(0),
            "parquet-cpp-arrow" => Writer::ArrowCpp(version.0),
            "fastparquet-python" => Writer::FastParquet,
            _ if name.starts_with("Polars") && version < (2, 2) => Writer::OldPolars,
            _ if name.starts_with("Polars") => Writer::Reliable,
            _ if name.starts_with("Arrow2") => Writer::Arrow2,
            _ if RELIABLE.iter().any(|start| name.starts_with(start)) => Writer::Reliable,
            _ => Writer::Unknown,
        }
    }

    pub fn is_in_wide_use(self) -> bool {
        matches!(self, Writer::Reliable | Writer::ArrowCpp(_))
    }

    pub fn may_miscount_nulls(self, chunk: &ColumnChunkMetaData) -> bool {
        let is_text = chunk.column_type() == Type::BYTE_ARRAY;
        let counts_none = chunk.statistics().and_then(|written| written.null_count_opt()) == Some(0);
        match self {
            Writer::ArrowCpp(..6) => is_text && has_dictionary(chunk),
            // It adds the chunk's count once for each page.
            Writer::OldPolars | Writer::Arrow2 => has_dictionary(chunk) && (is_text || !counts_none),
            _ => false,
        }
    }

    pub fn may_have_wrong_bounds(self, chunk: &ColumnChunkMetaData, leaf: &Leaf) -> bool {
        let is_instant = matches!(leaf.ty, SqlType::Timestamp | SqlType::Timestamptz);
        let is_unsigned = matches!(leaf.layout, Layout::UInt32 | Layout::UInt64);
        let is_decimal = matches!(leaf.ty, SqlType::Decimal { .. });
        match (self, chunk.column_type()) {
            // It compared decimals wrongly.
            (Writer::ArrowCpp(..4), Type::FIXED_LEN_BYTE_ARRAY) => true,
            // It took the bounds of a categorical from its first batch.
            (Writer::ArrowCpp(..11), Type::BYTE_ARRAY) => has_dictionary(chunk),
            // It orders a categorical by its categories, and leaves out a NaT that it stores as the least integer.
            (Writer::FastParquet, _) => {
                has_dictionary(chunk) || is_instant && chunk.column_descr().max_def_level() == 0
            }
            // It merges the bounds of pages by the order of the physical type.
            (Writer::OldPolars, physical) => physical == Type::FIXED_LEN_BYTE_ARRAY || is_unsigned,
            // It got even the greatest of plain integers wrong.
            (Writer::Arrow2, _) => true,
            // Most writers have at some time got wrong an order that is not that of a signed number.
            (Writer::Unknown, physical) => {
                matches!(physical, Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) || is_unsigned || is_decimal
            }
            _ => false,
        }
    }
}

fn has_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    chunk.encodings().any(|encoding| matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY))
}
