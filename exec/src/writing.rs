//! The end of a query whose rows go to files.

use std::sync::Arc;

use veer_expr::{Batch, Result};
use veer_storage::{RowGroups, RowWriter};

use crate::pipeline::Sink;
use crate::runtime::{Need, Reservation};

/// A row group of wide rows ends at this size.
const ROW_GROUP_BYTES: usize = 96 << 20;
/// One is copied as it is written.
const COPIES: usize = 2;

/// Gives the rows of a batch that are to be written.
pub type Prepare = Arc<dyn Fn(Batch) -> Result<Batch> + Send + Sync>;

pub struct FileSink {
    prepare: Prepare,
    files: Arc<dyn RowGroups>,
    /// Made for the first rows.
    writer: Option<RowWriter>,
    /// Those of further partitions.
    rest: Option<Batch>,
    memory: Reservation,
}

impl FileSink {
    pub fn new(prepare: &Prepare, files: &Arc<dyn RowGroups>, memory: Reservation) -> FileSink {
        FileSink { prepare: prepare.clone(), files: files.clone(), writer: None, rest: None, memory }
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        }
        let writer = self.writer.take().map_or_else(|| RowWriter::new(&self.files), Ok)?;
        let writer = self.writer.insert(writer);
        self.rest = Some(writer.push(batch)?).filter(|rest| rest.rows > 0);
        let bytes = writer.memory_bytes();
        if bytes <= ROW_GROUP_BYTES && self.memory.ask(bytes * COPIES, Need::Working) { Ok(()) } else { self.finish() }
    }
}

impl Sink for FileSink {
    fn push(&mut self, batch: Batch) -> Result<()> {
        self.write(&(self.prepare)(batch)?)
    }

    async fn hand_on(&mut self) -> Result<()> {
        self.files.wait_for_room().await?;
        while let Some(rest) = self.rest.take() {
            veer_expr::interrupt::point();
            self.write(&rest)?;
            self.files.wait_for_room().await?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.writer.iter_mut().try_for_each(RowWriter::flush)?;
        self.memory.claim(0)
    }
}
