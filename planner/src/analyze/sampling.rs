//! TABLESAMPLE. Both of PostgreSQL's methods keep each row by chance.
//!
//! `t TABLESAMPLE BERNOULLI (10) REPEATABLE (7)` is the filter `sample_point(7, position) < 0.1`, where `position` is
//! that of the row in its table. Without a seed, the point is `random()`.

use veer_expr::{Attribute, Comparison, Error, Evaluator, Expr, Result, SqlType, bail};

use super::Analyzer;
use super::deferred::Deferred;
use crate::Plan;
use crate::parse::ast::{self, Sample};
use crate::plan::{JoinKind, Node, Scan};

impl<'a> Analyzer<'a> {
    pub fn sampled(&mut self, plan: Plan, sample: Option<&'a Sample>) -> Result<Plan> {
        let Some(Sample { method, args, seed }) = sample else { return Ok(plan) };
        if !matches!(self.split_name(method)?, (None | Some("pg_catalog"), "bernoulli" | "system")) {
            bail!(UNDEFINED_OBJECT, "tablesample method {method} does not exist");
        }
        let scan = match plan.node() {
            Node::Scan(scan) => Some(scan),
            Node::Barrier(_) if plan.columns().iter().any(|column| self.secured.contains(column)) => None,
            _ => bail!(FEATURE_NOT_SUPPORTED, "TABLESAMPLE clause can only be applied to tables"),
        };
        let [percent] = &args[..] else { bail!(INVALID_TABLESAMPLE_ARGUMENT, "TABLESAMPLE takes one percentage") };
        let share = self.sampling_argument(percent, "sample_share")?;
        let (rows, point) = match seed {
            None => (plan.clone(), self.function("random", Vec::new())?),
            Some(seed) => {
                let seed = self.sampling_argument(seed, "sample_seed")?;
                let (rows, position) =
                    with_positions(scan.ok_or_else(|| Error::unsupported("REPEATABLE under row security"))?);
                (rows, self.function("sample_point", vec![seed, position])?)
            }
        };
        Ok(self.filter(rows, point.compare(Comparison::Lt, share))?.select(plan.columns()))
    }

    /// It is passed through the function `check`, and has one value for all rows.
    fn sampling_argument(&mut self, written: &'a ast::Expr, check: &str) -> Result<Expr> {
        let argument = self.row_independent(written, "TABLESAMPLE")?;
        let argument = self.assigned(argument, &SqlType::Float8, "TABLESAMPLE")?;
        let checked = self.function(check, vec![argument])?;
        if checked.is_constant() {
            return Ok(Expr::literal(Evaluator::constant(&checked)?, SqlType::Float8));
        }
        if !checked.is_volatile() {
            return Ok(checked);
        }
        let row = self.attach(Plan::one_row(), [&checked])?;
        Ok(self.defer_one(check, SqlType::Float8, |column| Deferred::Join {
            kind: JoinKind::Inner,
            right: row.project(vec![(column.clone(), checked)]),
        }))
    }
}

fn with_positions(scan: &Scan) -> (Plan, Expr) {
    let table = scan.table.clone().numbered();
    let position = Attribute::new("position", SqlType::Int8);
    let mut columns = scan.columns.clone();
    columns.push((scan.table.columns().len(), position.clone()));
    (Plan::new(Node::Scan(Scan { table, columns, ..scan.clone() })), (&position).into())
}
