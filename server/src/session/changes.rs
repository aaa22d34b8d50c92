//! INSERT, UPDATE, DELETE, MERGE and COPY FROM.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures::stream;
use veer_catalog::Visible;
use veer_exec::KeptRows;
use veer_expr::{Batch, Error, Field, Result};
use veer_planner::parse::{CopyOptions, Query, TableName};
use veer_planner::{CHANGE_COLUMNS, Purpose, Table, Target};
use veer_storage::Operation;

use super::query::{Planned, analyze_bound, as_described, privileges_for, with_purpose};
use super::rows::Tag;
use super::sifter::Sifter;
use super::writes::Write;
use super::{Chunk, Columns, Formats, Outcome, Parameters, RowStream, Session};
use crate::copy::Loader;

/// Rows of RETURNING that are sent without a wait.
const BRIEF_BYTES: usize = 16 << 10;

fn returned_rows(rows: KeptRows, planned: Planned, formats: Formats, tag: Tag) -> Result<RowStream> {
    let types: Vec<_> = rows.table().columns().iter().map(|field| field.ty.clone()).collect();
    let (count, encode) =
        (rows.rows, move |batch: Result<Batch>| Chunk::encode(&batch?, &types, &formats, &planned.env));
    let mut chunks = rows.into_batches().map(encode);
    let first = chunks.next().transpose()?.unwrap_or_default();
    if first.rows == count && first.bytes.len() <= BRIEF_BYTES {
        return Ok(RowStream::of_chunk(first, tag));
    }
    Ok(RowStream::new(stream::iter([Ok(first)].into_iter().chain(chunks)), tag))
}

impl Session {
    pub(super) async fn returned_columns(&mut self, query: &Query, parameters: Parameters) -> Result<Columns> {
        let query = query.clone();
        self.with_catalog(move |catalog| {
            let analyze =
                |purpose: Purpose| Ok(as_described(analyze_bound(catalog, &query, purpose, parameters)?, purpose));
            Ok(Columns::of(&with_purpose(catalog, &query, Purpose::Result, analyze)?))
        })
        .await
    }

    pub(super) async fn change(&mut self, query: Query, parameters: Parameters, formats: Formats) -> Result<Outcome> {
        let (sifter, planned) = self.apply(query, parameters, None, None).await?;
        let tag = match sifter.operation {
            Operation::Insert => "INSERT 0",
            Operation::Update => "UPDATE",
            Operation::Delete => "DELETE",
            _ => "MERGE",
        };
        Ok(match sifter.take_returned() {
            Some(rows) => Outcome::Rows(returned_rows(rows, planned, formats, Tag::Counted(tag))?),
            None => Outcome::Done(format!("{tag} {}", sifter.count())),
        })
    }

    /// `within` is the command that it is a part of, if it is not the whole statement.
    pub(super) async fn apply(
        &mut self,
        query: Query,
        parameters: Parameters,
        given_rows: Option<Arc<dyn Table>>,
        within: Option<&'static str>,
    ) -> Result<(Arc<Sifter>, Planned)> {
        let (command, name) = query.changed_table().ok_or_else(|| Error::internal("the query is no change"))?;
        let operation = match command {
            "INSERT" => Operation::Insert,
            "UPDATE" => Operation::Update,
            "DELETE" => Operation::Delete,
            _ => Operation::Merge,
        };
        self.distrust(&name);
        let analyze = move |catalog: &Visible| {
            let table = catalog.writable(&name, within.unwrap_or(command), privileges_for(command))?;
            let target = Target { given_rows, ..catalog.target(&table)? };
            Ok((analyze_bound(catalog, &query, Purpose::Change(&target), parameters)?, (table, target.serials)))
        };
        let (planned, (table, serials)) = self.plan_with(analyze).await?;
        let returned =
            Some(&planned.columns.fields[table.shape().columns.len() + CHANGE_COLUMNS..]).filter(|it| !it.is_empty());
        let collector = |fields: &[Field]| {
            self.engine.keeper("the rows of RETURNING", &planned.usage).collector("returned", fields)
        };
        let sifter = Sifter::new(&table, operation, returned.map(collector));
        let filled = self.fill(table, &planned, &sifter).await?;
        self.put(filled.with_serials(|column| serials[column].load(Relaxed))?)?;
        Ok((sifter, planned))
    }

    /// The rows are collected first, so that a slow client holds up no worker.
    pub(super) async fn start_copy(
        &mut self,
        name: TableName,
        columns: Vec<String>,
        options: CopyOptions,
    ) -> Result<Outcome> {
        let table = self.writable(name.clone(), "COPY FROM", &["insert"]).await?;
        let mut given = veer_expr::TableShape::clone(table.shape());
        if !columns.is_empty() {
            let positions = given.positions(&columns, &table.name)?;
            given.columns = positions.into_iter().map(|column| given.columns[column].clone()).collect();
        }
        let rows = self.engine.keeper("the rows of COPY", &self.usage()).collector(&table.name, &given.fields());
        let insertion = Query::insertion(&name, &columns);
        Ok(Outcome::CopyIn(Loader::new(insertion, &given, options, self.environment()?, rows)?.into()))
    }

    pub async fn finish_copy(&mut self, loader: Loader) -> Result<Outcome> {
        let (insertion, rows) = loader.finish()?;
        self.write(Write::Copy(insertion, rows.table())).await
    }

    pub(super) async fn insert_copied(&mut self, insertion: Query, rows: Arc<dyn Table>) -> Result<Outcome> {
        let (sifter, _) = self.apply(insertion, Vec::new(), Some(rows), Some("COPY FROM")).await?;
        Ok(Outcome::Done(format!("COPY {}", sifter.count())))
    }
}
