//! One Parquet file, however large, whose bytes its maker takes.

use std::sync::Arc;

use parking_lot::Mutex;
use veer_expr::{Field, Result, Value};

use super::rows::RowGroups;
use crate::file_format::encode::{FileEncoder, FileLayout, RowGroup};

type Write = Box<dyn FnMut(Vec<u8>) -> Result<()> + Send>;

pub struct SingleFile {
    layout: Arc<FileLayout>,
    output: Mutex<(FileEncoder, Write)>,
}

impl SingleFile {
    /// `write` gets the bytes in their order.
    pub fn new(fields: &[Field], codec: &str, write: Write) -> Result<Arc<SingleFile>> {
        let layout = FileLayout::of_export(fields, codec)?;
        Ok(Arc::new(SingleFile { output: Mutex::new((FileEncoder::new(&layout)?, write)), layout }))
    }

    pub fn finish(&self) -> Result<()> {
        let (encoder, write) = &mut *self.output.lock();
        write(encoder.finish()?)
    }
}

impl RowGroups for SingleFile {
    fn layout(&self) -> &Arc<FileLayout> {
        &self.layout
    }

    fn append(&self, _: &[Value], group: RowGroup) -> Result<()> {
        let (encoder, write) = &mut *self.output.lock();
        write(encoder.append(group)?)
    }
}
