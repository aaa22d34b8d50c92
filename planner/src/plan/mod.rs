//! Logical plans: immutable trees whose nodes cache what is proven of their rows.

mod barrier;
mod hint;
mod node;
mod properties;
mod traversal;
mod window;

use std::sync::Arc;

pub use barrier::*;
pub use hint::*;
pub use node::*;
pub use properties::{is_non_null, null_propagating, null_rejected};
use veer_expr::{Attribute, Expr, drop_with_stack};
pub use window::*;

use self::properties::Properties;
use crate::Table;

/// A cheap handle.
#[derive(Clone)]
pub struct Plan(Arc<Inner>);

struct Inner {
    node: Node,
    columns: Vec<Attribute>,
    properties: Properties,
}

impl Plan {
    pub fn new(node: Node) -> Plan {
        Plan(Arc::new(Inner { columns: node.columns(), node, properties: Properties::default() }))
    }

    pub fn node(&self) -> &Node {
        &self.0.node
    }

    pub fn columns(&self) -> &[Attribute] {
        &self.0.columns
    }

    /// Stands for this very plan for as long as it lives.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// All its columns.
    pub fn scan(table: &Arc<dyn Table>, alias: &str) -> Plan {
        let columns = table.columns().iter().map(|field| Attribute::new(&field.name, field.ty.clone()));
        Plan::new(Node::Scan(Scan {
            table: table.clone(),
            alias: alias.into(),
            columns: columns.enumerate().collect(),
        }))
    }

    pub fn values(columns: Vec<Attribute>, rows: Vec<Vec<Expr>>) -> Plan {
        Plan::new(Node::Values { columns, rows: rows.into() })
    }

    pub fn empty(columns: &[Attribute]) -> Plan {
        Plan::values(columns.to_vec(), Vec::new())
    }

    /// One row without columns.
    pub fn one_row() -> Plan {
        Plan::values(Vec::new(), vec![Vec::new()])
    }

    /// UNION ALL of `branches`, whose columns match `columns` by position and type.
    pub fn union(columns: Vec<Attribute>, branches: Vec<Plan>) -> Plan {
        Plan::new(Node::Union { columns, branches: branches.into_iter().map(Branch::from).collect() })
    }

    pub fn filter(&self, condition: Expr) -> Plan {
        if condition.as_bool() == Some(true) {
            return self.clone();
        }
        Plan::new(Node::Filter { condition, input: self.clone() })
    }

    pub fn project(&self, outputs: Vec<Output>) -> Plan {
        Plan::new(Node::Project { outputs, input: self.clone() })
    }

    /// Only these columns, in this order.
    pub fn select(&self, columns: &[Attribute]) -> Plan {
        if self.columns() == columns { self.clone() } else { self.project(columns.iter().map(pass_through).collect()) }
    }

    /// All its columns, and these besides.
    pub fn extend(&self, outputs: Vec<Output>) -> Plan {
        if outputs.is_empty() {
            return self.clone();
        }
        self.project(self.columns().iter().map(pass_through).chain(outputs).collect())
    }

    pub fn join(&self, kind: JoinKind, right: &Plan, condition: Expr) -> Plan {
        Plan::new(Node::Join(Join { kind, left: self.clone(), right: right.clone(), condition }))
    }

    pub fn aggregate(&self, keys: Vec<Output>, calls: Vec<(Attribute, AggregateCall)>) -> Plan {
        Plan::new(Node::Aggregate(Aggregate { keys, grouping_sets: None, calls, input: self.clone() }))
    }

    /// Drops duplicate rows.
    pub fn distinct(&self) -> Plan {
        // An aggregate without keys would make a row out of none.
        if self.columns().is_empty() {
            return self.limit(1);
        }
        self.aggregate(self.columns().iter().map(pass_through).collect(), Vec::new())
    }

    pub fn window(&self, partition: Vec<Expr>, order: Vec<SortKey>, calls: Vec<(Attribute, WindowCall)>) -> Plan {
        Plan::new(Node::Window(Window { partition, order, calls, input: self.clone() }))
    }

    pub fn sort(&self, keys: Vec<SortKey>) -> Plan {
        if keys.is_empty() { self.clone() } else { Plan::new(Node::Sort { keys, input: self.clone() }) }
    }

    /// Brings together the rows that are equal in the columns at these positions.
    pub fn clustered(&self, columns: &[usize]) -> Plan {
        let key = |&column: &usize| SortKey { expr: (&self.columns()[column]).into(), order: Default::default() };
        self.sort(columns.iter().map(key).collect())
    }

    pub fn limit(&self, count: u64) -> Plan {
        Plan::new(Node::Limit { count, input: self.clone() })
    }

    pub fn offset(&self, skip: u64) -> Plan {
        Plan::new(Node::Offset { skip, input: self.clone() })
    }
}

impl From<Node> for Plan {
    fn from(node: Node) -> Plan {
        Plan::new(node)
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let leaf = Node::Union { columns: Vec::new(), branches: Vec::new() };
        drop_with_stack(|| drop(std::mem::replace(&mut self.node, leaf)));
    }
}
