//! COPY TO, for the client or into a lake.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::stream;
use parking_lot::Mutex;
use veer_catalog::{Visible, check_distinct};
use veer_expr::{Batch, ColumnShape, Field, Result, SqlType, Strings, TableShape, Vector};
use veer_planner::Purpose;
use veer_planner::parse::{CopyFormat, CopyOptions, Query, read_only};
use veer_storage::{Export, RowGroups, SingleFile};

use super::query::{Planned, analyze_bound};
use super::rows::Tag;
use super::{Chunk, Outcome, RowStream, Session};
use crate::blocking::blocking;
use crate::copy::Encoder;

/// Of a Parquet file in one message.
const PIECE_BYTES: usize = 8 << 10;

pub struct CopyOut {
    pub rows: RowStream,
    /// The messages before the rows and after them.
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
    pub binary: bool,
    pub columns: usize,
    /// The number of rows, if the messages are not one for each.
    pub count: Option<usize>,
}

impl CopyOut {
    /// Gives `write` the data without its messages, until that says false. Gives the number of rows.
    pub async fn drain(mut self, mut write: impl FnMut(&[u8]) -> Result<bool>) -> Result<usize> {
        let mut unframe = |mut messages: &[u8]| {
            let mut data = Vec::with_capacity(messages.len());
            while let Some((&[_, length @ ..], rest)) = messages.split_first_chunk::<5>() {
                let body;
                (body, messages) = rest.split_at(u32::from_be_bytes(length) as usize - 4);
                data.extend_from_slice(body);
            }
            write(&data)
        };
        let (mut is_wanted, mut count) = (unframe(&self.head)?, 0);
        while is_wanted && let Some(chunk) = self.rows.next(usize::MAX).await? {
            (is_wanted, count) = (unframe(&chunk.bytes)?, count + chunk.rows);
        }
        unframe(&self.tail).map(|_| self.count.unwrap_or(count))
    }
}

impl Session {
    pub(super) async fn copy_to(
        &mut self,
        query: Query,
        path: Option<String>,
        options: CopyOptions,
    ) -> Result<Outcome> {
        let (partition_by, overwrites) = (options.partition_by.clone(), options.overwrites);
        let has_keys = matches!(options.format, CopyFormat::Parquet | CopyFormat::Json);
        let analyze = move |catalog: &Visible| {
            let export = path.map(|path| place(catalog, &path, overwrites)).transpose()?;
            let mut analyzed = analyze_bound(catalog, &query, Purpose::Result, Vec::new())?;
            check_distinct(analyzed.columns.iter().map(|field| &field.name).filter(|_| has_keys))?;
            let columns = analyzed.columns.iter().cloned().map(ColumnShape::from).collect();
            let partition_columns =
                TableShape { columns, ..TableShape::default() }.positions(&partition_by, "the query")?;
            analyzed.plan = analyzed.plan.clustered(&partition_columns);
            Ok((analyzed, (export, partition_columns)))
        };
        let count = match self.plan_with(analyze).await? {
            (planned, (None, _)) => return self.copy_out(planned, options).await.map(Outcome::CopyOut),
            (planned, (Some(export), columns)) if columns.is_empty() => {
                self.export_file(export, planned, options).await?
            }
            (planned, (Some(export), columns)) => {
                let files = export.files(&planned.columns.fields, columns, &options.compression)?;
                let (count, written) = (self.write_files(&planned, files.clone()).await?, files.finish().await?);
                blocking(move || export.finish_folder(&written)).await.map(|()| count)?
            }
        };
        Ok(Outcome::Done(format!("COPY {count}")))
    }

    /// Gives the number of rows.
    async fn write_files(&mut self, planned: &Planned, files: Arc<dyn RowGroups>) -> Result<usize> {
        let count = Arc::new(AtomicUsize::new(0));
        let counter = count.clone();
        let prepare = move |batch: Batch| {
            counter.fetch_add(batch.rows, Relaxed);
            Ok(batch)
        };
        self.engine.write(&planned.plan, &planned.usage, Arc::new(prepare), files).await.map(|()| count.load(Relaxed))
    }

    /// Gives the number of rows, and `output` once it has had all the bytes.
    async fn write_parquet<T: Send + 'static>(
        &mut self,
        planned: &Planned,
        codec: &str,
        output: T,
        write: fn(&mut T, &[u8]) -> Result<()>,
    ) -> Result<(usize, T)> {
        let output = Arc::new(Mutex::new(Some(output)));
        let shared = output.clone();
        let write = move |bytes: Vec<u8>| shared.lock().as_mut().map_or(Ok(()), |output| write(output, &bytes));
        let file = SingleFile::new(&planned.columns.fields, codec, Box::new(write))?;
        let count = self.write_files(planned, file.clone()).await?;
        blocking(move || file.finish()).await?;
        Ok((count, output.lock().take().expect("it is taken once")))
    }

    async fn copy_out(&mut self, planned: Planned, options: CopyOptions) -> Result<CopyOut> {
        let columns = planned.columns.fields.len();
        if options.format != CopyFormat::Parquet {
            let (binary, encoder) =
                (options.format == CopyFormat::Binary, Encoder::new(options, planned.columns.fields, planned.env)?);
            let (head, tail) = encoder.frame()?;
            let rows = RowStream::running(
                self.engine.execute(&planned.plan, &planned.usage, move |batch| encoder.encode(&batch)),
            );
            return Ok(CopyOut { rows, head, tail, binary, columns, count: None });
        }
        // The file is of no use before its end. Kept until then, it lets a slow client hold up no worker.
        let pieces = [Field { name: "piece".to_owned(), ty: SqlType::Bytea }];
        let kept = self.engine.keeper("a Parquet file", &planned.usage).collector("pieces", &pieces);
        let (count, kept) = self
            .write_parquet(&planned, &options.compression, kept, |kept, bytes| {
                let pieces = Vector::new(Strings::from_iter(bytes.chunks(PIECE_BYTES)), None);
                kept.add(&Batch::new(vec![pieces.into()], bytes.len().div_ceil(PIECE_BYTES)))
            })
            .await?;
        let chunks = kept.finish().into_batches().map(|batch| {
            let Batch { columns, rows } = batch?;
            Chunk::of_messages(b'd', rows, |row, out| {
                out.extend_from_slice(columns[0].get(row).as_bytes().unwrap_or_default())
            })
        });
        let rows = RowStream::new(stream::iter(chunks), Tag::Counted("COPY"));
        Ok(CopyOut { rows, head: Vec::new(), tail: Vec::new(), binary: true, columns, count: Some(count) })
    }

    async fn export_file(&mut self, export: Export, planned: Planned, options: CopyOptions) -> Result<usize> {
        let mut file = export.file()?;
        let (count, file) = match options.format {
            CopyFormat::Parquet => {
                self.write_parquet(&planned, &options.compression, file, |file, bytes| file.write(bytes)).await?
            }
            _ => (self.copy_out(planned, options).await?.drain(|bytes| file.write(bytes).map(|()| true)).await?, file),
        };
        blocking(move || export.finish_file(file)).await.map(|()| count)
    }
}

/// Only for admins, since a file may become a table, or a part of one.
fn place(catalog: &Visible, path: &str, overwrites: bool) -> Result<Export> {
    const COMMAND: &str = "COPY to a file";
    catalog.check_may_write(COMMAND)?;
    catalog.check_admin(COMMAND)?;
    catalog.engine.lakes().export(path, overwrites)?.ok_or_else(|| read_only(COMMAND))
}
