//! Statements and their hints, from the text to the plan and back to text.

use std::sync::Arc;

use veer_expr::{Column, ColumnStatistics, Environment, Field, Result, SqlType, Vector, bail};
use veer_planner::parse::{Statement, parse};
use veer_planner::{Body, Catalog, Found, Parameters, PlanOptions, Table, analyze, optimize};

use crate::accepted;

const OPTIONS: PlanOptions = PlanOptions {
    disabled_rules: Vec::new(),
    broadcast_threshold: Some(10_000),
    prefer_sort_merge: false,
    shuffle_partitions: None,
    partition_size: None,
    skew_factor: 5.0,
    skew_threshold: None,
    replan_threshold: 1000.0,
    work_memory: None,
    cache: true,
    adaptive: true,
    coalesce_partitions: true,
    skew_join: true,
    dynamic_pruning: true,
    replan: true,
};

pub fn plan(input: &[u8]) {
    let statements = std::str::from_utf8(input).ok().and_then(|text| accepted(parse(text)));
    for statement in statements.into_iter().flatten() {
        // Printing must not panic either.
        statement.to_sql();
        if let Statement::Query(query) | Statement::Explain { query, .. } = statement
            && let Some(analyzed) = accepted(analyze(&query, &EveryName, &Environment::default(), Parameters::NONE))
        {
            optimize(&analyzed.plan, &OPTIONS);
        }
    }
}

/// Has a table of any name, with the columns that most of the SQL tests read.
struct EveryName;

struct Described(Vec<Field>);

impl Catalog for EveryName {
    fn relation(&self, _: Option<&str>, name: &str) -> Result<Option<Found>> {
        let integers = ["id", "k", "v", "w", "n", "g", "h", "dept_id"].map(|name| (name, SqlType::Int4));
        let others =
            [("name", SqlType::Text), ("s", SqlType::Text), ("salary", SqlType::Decimal { precision: 9, scale: 2 })];
        let fields = integers.into_iter().chain(others).map(|(name, ty)| Field { name: name.into(), ty });
        let body = Body::Table(Arc::new(Described(fields.collect())));
        Ok(Some(Found { schema: "public".into(), name: name.into(), oid: 1, body, shape: None, restriction: None }))
    }

    fn relation_names(&self, _: Option<&str>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn files(&self, _name: &str, path: &str, _stored_as: &veer_expr::StoredAs) -> Result<Arc<dyn Table>> {
        bail!(UNDEFINED_FILE, "no files match \"{path}\"")
    }
}

impl Table for Described {
    fn name(&self) -> &str {
        "t"
    }

    fn columns(&self) -> &[Field] {
        &self.0
    }

    fn rows(&self) -> u64 {
        1000
    }

    fn numbered(self: Arc<Self>) -> Arc<dyn Table> {
        Arc::new(Described(
            [&self.0[..], &[Field { name: "position".to_owned(), ty: veer_expr::SqlType::Int8 }]].concat(),
        ))
    }

    fn for_executor(self: Arc<Self>) -> Box<dyn std::any::Any> {
        unreachable!("plans are not run")
    }

    fn nullable(&self, column: usize) -> bool {
        column > 0
    }

    fn statistics(&self, _: usize) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    fn sample(&self, column: usize) -> Result<Column> {
        Ok(Vector::from_values(self.0[column].ty.physical(), []).into())
    }
}
