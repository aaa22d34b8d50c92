//! Puts a SELECT's hints into its plan. One that cannot apply is a notice; one with a bad argument is an error.

use std::sync::Arc;

use veer_expr::{AttributeSet, Error, Expr, Result, SortOrder, bail, error};

use super::scope::{Range, visible_columns};
use super::select::Item;
use super::{Analyzer, At};
use crate::parse::ast::{self, Hint, HintArgument};
use crate::plan::{JoinAlgorithm, JoinHint, Node, Partitioning, Plan, Repartition, SortKey};

const MAX_PARTITIONS: u32 = 10_000;

enum Meaning {
    Join(JoinAlgorithm),
    Partitioning(Partitioning),
    Unknown,
}

fn meaning(hint: &Hint) -> Meaning {
    match hint.name.as_str() {
        "BROADCAST" | "BROADCASTJOIN" | "MAPJOIN" => Meaning::Join(JoinAlgorithm::BroadcastHash),
        "SHUFFLE_MERGE" | "MERGEJOIN" | "MERGE" => Meaning::Join(JoinAlgorithm::SortMerge),
        "SHUFFLE_HASH" => Meaning::Join(JoinAlgorithm::ShuffledHash),
        "SHUFFLE_REPLICATE_NL" => Meaning::Join(JoinAlgorithm::NestedLoop),
        "REPARTITION" => Meaning::Partitioning(Partitioning::Hash),
        "REPARTITION_BY_RANGE" => Meaning::Partitioning(Partitioning::Range),
        "COALESCE" => Meaning::Partitioning(Partitioning::Coalesce),
        "REBALANCE" => Meaning::Partitioning(Partitioning::Rebalance),
        _ => Meaning::Unknown,
    }
}

impl Analyzer<'_> {
    fn notice(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    /// `plan` is that of the block's FROM.
    pub fn with_join_hints(&mut self, mut plan: Plan, select: &ast::Select) -> Result<Plan> {
        let at = select.keyword.start;
        for hint in &select.hints {
            let algorithm = match meaning(hint) {
                Meaning::Join(algorithm) => algorithm,
                Meaning::Partitioning(_) => continue,
                Meaning::Unknown => {
                    self.notice(format!("hint {hint} is not used: there is no such hint"));
                    continue;
                }
            };
            let ranges = self.level().ranges.clone();
            let mut targets: Vec<(Arc<str>, &Range)> = Vec::new();
            if hint.args.is_empty() {
                let text: Arc<str> = hint.name.as_str().into();
                targets.extend(ranges.iter().filter(|range| range.name.is_some()).map(|range| (text.clone(), range)));
            }
            if hint.args.is_empty() && targets.is_empty() {
                self.notice(format!("hint {hint} is not used: this SELECT has no table or alias"));
            }
            for arg in &hint.args {
                let name = qualified_name(arg).ok_or_else(|| bad_argument(hint, "takes the names of tables")).at(at)?;
                let text: Arc<str> = format!("{}({})", hint.name, name.join(".")).into();
                let known = targets.len();
                targets.extend(ranges.iter().filter(|range| is_named(range, &name)).map(|range| (text.clone(), range)));
                if targets.len() == known {
                    self.notice(format!("hint {text} is not used: this SELECT has no such table or alias"));
                }
            }
            for (text, range) in targets {
                let columns = range.columns.iter().map(|(_, column)| column.clone()).collect();
                let hinted = |input: &Plan| {
                    Node::JoinHint(JoinHint {
                        algorithm,
                        text: text.clone(),
                        whole_block: hint.args.is_empty(),
                        input: input.clone(),
                    })
                };
                plan = wrapped(&plan, &columns, &hinted);
            }
        }
        Ok(plan)
    }

    /// `plan` has the rows from which `items` are computed. The leftmost hint ends up on top, and so prevails.
    pub fn with_partitioning_hints(&mut self, mut plan: Plan, select: &ast::Select, items: &[Item]) -> Result<Plan> {
        let at = select.keyword.start;
        for hint in select.hints.iter().rev() {
            let Meaning::Partitioning(scheme) = meaning(hint) else { continue };
            let (count, names) = count_and_columns(hint, scheme).at(at)?;
            let keys = names.iter().map(|name| self.hint_column(name, items)).collect::<Result<Vec<_>>>().at(at)?;
            if !keys.iter().all(|key| key.reads_only(plan.column_set())) {
                self.notice(format!("hint {hint} is not used: its columns are not known before the select list is"));
                continue;
            }
            let keys = keys.into_iter().map(|expr| SortKey { expr, order: SortOrder::default() }).collect();
            plan = Node::Repartition(Repartition { scheme, count, keys, input: plan }).into();
        }
        Ok(plan)
    }

    /// A result column, or else one of FROM.
    fn hint_column(&mut self, name: &[&str], items: &[Item]) -> Result<Expr> {
        let (column, table) = name.split_last().expect("a name has a part");
        let item = items.iter().find(|item| table.is_empty() && item.name == *column).map(|item| item.expr.clone());
        let ranges = &self.level().ranges;
        let input = match table {
            [] => visible_columns(ranges).find(|(own, _)| own == column),
            _ => ranges
                .iter()
                .filter(|range| is_named(range, table))
                .flat_map(|r| &r.columns)
                .find(|(own, _)| own == column),
        };
        let input = input.map(|(_, column)| column.clone()).filter(|_| item.is_none());
        input.iter().try_for_each(|column| self.check_granted(column))?;
        let found = item.or(input.as_ref().map(Expr::from));
        found.ok_or_else(|| error!(UNDEFINED_COLUMN, "column \"{}\" in a hint does not exist", name.join(".")))
    }
}

fn bad_argument(hint: &Hint, wanted: &str) -> Error {
    error!(SYNTAX_ERROR, "malformed hint {hint}: {} {wanted}", hint.name)
}

fn qualified_name(argument: &HintArgument) -> Option<Vec<&str>> {
    let HintArgument::Name(name) = argument else { return None };
    Some(name.iter().map(|part| part.value.as_str()).collect())
}

fn is_named(range: &Range, name: &[&str]) -> bool {
    let whole: Vec<&str> = range.schema.iter().chain(&range.name).map(String::as_str).collect();
    whole.ends_with(name)
}

/// `plan` with `wrap` applied to the part that gives these columns. The alias of a join may hide some of its own.
fn wrapped(plan: &Plan, columns: &AttributeSet, wrap: &dyn Fn(&Plan) -> Node) -> Plan {
    let deeper = |input: &Plan| plan.column_set() != columns && columns.is_subset(input.column_set());
    plan.map_inputs(|input| deeper(input).then(|| wrapped(input, columns, wrap))).unwrap_or_else(|| wrap(plan).into())
}

fn count_and_columns(hint: &Hint, scheme: Partitioning) -> Result<(Option<u32>, Vec<Vec<&str>>)> {
    let wanted = match scheme {
        Partitioning::Coalesce => "takes a number of partitions",
        Partitioning::Range => "takes an optional number of partitions and then at least one column",
        _ => "takes an optional number of partitions and then any columns",
    };
    let (count, columns) = match hint.args.split_first() {
        Some((HintArgument::Number(digits), rest)) => match digits.parse() {
            Ok(count @ 1..=MAX_PARTITIONS) => (Some(count), rest),
            _ => bail!(INVALID_PARAMETER_VALUE, "hint {hint} must ask for between 1 and {MAX_PARTITIONS} partitions"),
        },
        _ => (None, &hint.args[..]),
    };
    let fits = match scheme {
        Partitioning::Coalesce => count.is_some() && columns.is_empty(),
        Partitioning::Range => !columns.is_empty(),
        _ => true,
    };
    let names: Option<Vec<_>> = columns.iter().map(qualified_name).collect();
    Ok((count, names.filter(|_| fits).ok_or_else(|| bad_argument(hint, wanted))?))
}
