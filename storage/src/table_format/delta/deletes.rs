//! A file's deletion vector, which lies in the log or in a file of its own.

use std::sync::Arc;

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use roaring::RoaringBitmap;
use uuid::Uuid;
use veer_expr::{Error, Result};

use super::actions::DeletionVector;
use crate::error::corrupt;
use crate::file::{NamedFile, Reach};
use crate::snapshot::Deletes;
use crate::table_format::deletion_vector::{FRAME_BYTES, bare, framed};

/// The length of a UUID in Z85.
const ENCODED_UUID: usize = 20;
/// A file of vectors starts with a byte for its version.
const FIRST_OFFSET: u32 = 1;

pub struct Vector {
    described: DeletionVector,
    /// Absent for one that is inline.
    file: Option<NamedFile>,
    data_file: NamedFile,
}

impl Vector {
    pub fn new(reach: &Arc<Reach>, described: &DeletionVector, data_file: &NamedFile) -> Result<Vector> {
        let text = &described.path_or_inline_dv;
        let address = match described.storage_type.as_str() {
            "i" => None,
            "p" => Some(percent_decode_str(text).decode_utf8_lossy().into_owned()),
            "u" => Some(by_uuid(text).ok_or_else(|| corrupt(format!("\"{text}\" names no deletion vector")))?),
            other => return Err(Error::unsupported(format!("a deletion vector stored as \"{other}\""))),
        };
        let file = address.map(|address| NamedFile::new(reach, &address, data_file.stamp.clone())).transpose()?;
        Ok(Vector { described: described.clone(), file, data_file: data_file.clone() })
    }

    fn inline(&self) -> Result<RoaringBitmap> {
        let bytes = z85::decode(&self.described.path_or_inline_dv);
        let bytes = bytes.map_err(|cause| corrupt(format!("a deletion vector is damaged: {cause}")))?;
        // The encoding pads it.
        bare(&bytes[..bytes.len().min(self.described.size_in_bytes as usize)])
    }
}

/// `text` is a folder, which may be empty, and then a UUID.
fn by_uuid(text: &str) -> Option<String> {
    let (folder, encoded) = text.split_at_checked(text.len().checked_sub(ENCODED_UUID)?)?;
    let uuid = Uuid::from_slice(&z85::decode(encoded).ok()?).ok()?;
    Some(format!("./{folder}/deletion_vector_{uuid}.bin"))
}

#[async_trait]
impl Deletes for Vector {
    fn count(&self) -> Option<u64> {
        Some(self.described.cardinality)
    }

    async fn rows(&self) -> Result<Arc<RoaringBitmap>> {
        let Some(file) = &self.file else {
            return self.inline().map(Arc::new).map_err(|cause| self.data_file.in_file(&cause));
        };
        let start = u64::from(self.described.offset.unwrap_or(FIRST_OFFSET));
        let range = start..start + u64::from(self.described.size_in_bytes) + FRAME_BYTES;
        file.parsed_part(Some(range), framed).await.map(Arc::new)
    }
}
