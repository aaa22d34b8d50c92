//! The statistics that known writers get wrong.

use parquet::basic::{Encoding, Type};
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData};
use veer_expr::SqlType;

use crate::decode::Leaf;

#[derive(Clone, Copy)]
pub enum Writer {
    /// With its major version. It is behind pyarrow, pandas and R's arrow.
    ArrowCpp(u32),
    FastParquet,
    Other,
}

impl Writer {
    pub fn of(file: &FileMetaData) -> Writer {
        let (name, version) = file.created_by().and_then(|text| text.split_once(" version ")).unwrap_or_default();
        match name {
            // Its name before version 4.
            "parquet-cpp" => Writer::ArrowCpp(0),
            "parquet-cpp-arrow" => {
                Writer::ArrowCpp(version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0))
            }
            "fastparquet-python" => Writer::FastParquet,
            _ => Writer::Other,
        }
    }

    pub fn may_miscount_nulls(self, chunk: &ColumnChunkMetaData) -> bool {
        matches!(self, Writer::ArrowCpp(..6)) && chunk.column_type() == Type::BYTE_ARRAY && has_dictionary(chunk)
    }

    pub fn may_have_wrong_bounds(self, chunk: &ColumnChunkMetaData, leaf: &Leaf) -> bool {
        let is_instant = matches!(leaf.ty, SqlType::Timestamp | SqlType::Timestamptz);
        match (self, chunk.column_type()) {
            // It compared decimals wrongly.
            (Writer::ArrowCpp(..4), Type::FIXED_LEN_BYTE_ARRAY) => true,
            // It took the bounds of a categorical from its first batch.
            (Writer::ArrowCpp(..11), Type::BYTE_ARRAY) => has_dictionary(chunk),
            // It orders a categorical by its categories, and leaves out a NaT that it stores as the least integer.
            (Writer::FastParquet, _) => {
                has_dictionary(chunk) || is_instant && chunk.column_descr().max_def_level() == 0
            }
            _ => false,
        }
    }
}

fn has_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    chunk.encodings().any(|encoding| matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY))
}
