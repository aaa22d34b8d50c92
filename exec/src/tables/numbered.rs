//! A table with one more column: the position of each row, from 0.

use std::any::Any;
use std::sync::Arc;

use futures::future::BoxFuture;
use veer_expr::{Attribute, Column, ColumnStatistics, Expr, Field, Result, SqlType, Structure, Vector};
use veer_planner::Table;
use veer_storage::ScanRequest;

use super::scannable::{Scannable, apply_request};
use crate::pipeline::Flow;
use crate::runtime::Reservation;

/// A row's position depends only on the table's contents, not on how a query reads it.
pub struct NumberedTable {
    table: Arc<dyn Scannable>,
    columns: Vec<Field>,
}

impl NumberedTable {
    pub fn new(table: Arc<dyn Scannable>) -> NumberedTable {
        let mut columns = table.columns().to_vec();
        columns.push(Field { name: "position".to_owned(), ty: SqlType::Int8 });
        NumberedTable { table, columns }
    }

    fn position_column(&self) -> usize {
        self.table.columns().len()
    }
}

impl Scannable for NumberedTable {
    /// Filters that cannot fail still prune. The others see only the rows that the filters on positions leave.
    fn scan<'a>(&'a self, mut request: ScanRequest, memory: &'a Reservation) -> BoxFuture<'a, Result<Flow>> {
        let position = request.columns.extract_if(.., |(column, _)| *column == self.position_column()).next();
        let position = position.unwrap_or_else(|| (self.position_column(), Attribute::new("position", SqlType::Int8)));
        let reads_position = |filter: &Expr| filter.attributes().contains(&position.1);
        let mut early = request.clone();
        early.output = request.columns.iter().map(|(_, column)| column.clone()).collect();
        early.filters.retain(|filter| !filter.can_fail() && !filter.is_volatile() && !reads_position(filter));
        request.filters.sort_by_key(|filter| !reads_position(filter));
        request.columns.push(position);
        Box::pin(async { Ok(apply_request(self.table.scan_numbered(early, memory).await?, request, memory.metrics())) })
    }
}

impl Table for NumberedTable {
    fn name(&self) -> &str {
        self.table.name()
    }

    fn columns(&self) -> &[Field] {
        &self.columns
    }

    fn rows(&self) -> u64 {
        self.table.rows()
    }

    fn rows_are_estimated(&self) -> bool {
        self.table.rows_are_estimated()
    }

    fn stored_bytes(&self) -> u64 {
        self.table.stored_bytes()
    }

    fn structure(&self, column: usize) -> Option<Arc<Structure>> {
        self.table.structure(column)
    }

    fn numbered(self: Arc<Self>) -> Arc<dyn Table> {
        Arc::new(NumberedTable::new(self))
    }

    fn for_executor(self: Arc<Self>) -> Box<dyn Any> {
        Box::new(self as Arc<dyn Scannable>)
    }

    fn nullable(&self, column: usize) -> bool {
        column != self.position_column() && self.table.nullable(column)
    }

    fn is_readable(&self, column: usize) -> bool {
        column == self.position_column() || self.table.is_readable(column)
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        if column == self.position_column() {
            return ColumnStatistics { range: None, nulls: Some(0), distinct: Some(self.rows()) };
        }
        self.table.statistics(column)
    }

    /// Only hashes of positions are tested, so any distinct numbers give as good an estimate.
    fn sample(&self, column: usize) -> Result<Column> {
        if column != self.position_column() {
            return self.table.sample(column);
        }
        let rows = if column == 0 { 0 } else { self.table.sample(0)?.len() };
        Ok(Vector::new(Vec::from_iter(0..rows as i64), None).into())
    }
}
