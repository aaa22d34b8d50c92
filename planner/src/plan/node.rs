//! The operators of a logical plan.
//!
//! A column is made by exactly one node; the nodes above may pass it on. An expression may also read a column of
//! the left side of a join that it lies to the right of: that is a correlation, which the optimizer removes.

use std::sync::Arc;

use veer_expr::aggregate::AggregateFunction;
use veer_expr::{Attribute, Expr, SetFunction, SortOrder};

use super::{Barrier, JoinHint, Plan, Repartition, Window};
use crate::Table;

#[derive(Clone)]
pub enum Node {
    Scan(Scan),
    Barrier(Barrier),
    /// With no rows, the empty relation. With one row and no columns, the source of a SELECT without FROM.
    Values {
        columns: Vec<Attribute>,
        rows: Arc<[Vec<Expr>]>,
    },
    Filter {
        condition: Expr,
        input: Plan,
    },
    Project {
        outputs: Vec<Output>,
        input: Plan,
    },
    Join(Join),
    Aggregate(Aggregate),
    Window(Window),
    /// The order lasts through projections, filters, limits and set-returning calls, and into an aggregate.
    Sort {
        keys: Vec<SortKey>,
        input: Plan,
    },
    Limit {
        count: u64,
        input: Plan,
    },
    Offset {
        skip: u64,
        input: Plan,
    },
    /// UNION ALL.
    Union {
        columns: Vec<Attribute>,
        branches: Vec<Branch>,
    },
    ProjectSet(ProjectSet),
    /// Computes `definition`, which has no correlation, once for all the [`Node::SharedScan`]s of `id` in `body`.
    With {
        id: SharedId,
        definition: Branch,
        body: Plan,
    },
    /// Reads a [`Node::With`]'s rows, or the last round's rows of a [`Node::Recursive`], by column position.
    SharedScan {
        id: SharedId,
        name: Arc<str>,
        columns: Vec<(usize, Attribute)>,
    },
    Recursive(Recursive),
    JoinHint(JoinHint),
    Repartition(Repartition),
}

/// From [`veer_expr::next_id`].
pub type SharedId = u64;

/// A column and how it is computed. It passes through where the expression is the column itself.
pub type Output = (Attribute, Expr);

pub fn pass_through(column: &Attribute) -> Output {
    (column.clone(), column.into())
}

#[derive(Clone)]
pub struct Scan {
    pub table: Arc<dyn Table>,
    /// The name that the query gave the table.
    pub alias: Arc<str>,
    /// By position in the table.
    pub columns: Vec<(usize, Attribute)>,
}

/// A plan whose columns are read by position. They are of the reader's types.
#[derive(Clone)]
pub struct Branch {
    pub plan: Plan,
    pub columns: Vec<Attribute>,
}

impl From<Plan> for Branch {
    fn from(plan: Plan) -> Branch {
        Branch { columns: plan.columns().to_vec(), plan }
    }
}

#[derive(Clone)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Plan,
    pub right: Plan,
    /// Two rows match where this is true.
    pub condition: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JoinKind {
    Inner,
    Left,
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
    /// Every left row, with `test` ORed over its matches in three-valued logic: false if there are none.
    /// For EXISTS the test is `true`; for `x IN (SELECT y …)` it is `x = y`.
    Mark {
        mark: Attribute,
        test: Expr,
    },
    First(FirstMatches),
}

/// Each left row is paired with only its first few matches, as in an as-of join.
#[derive(Clone, Debug, PartialEq)]
pub struct FirstMatches {
    /// Of the right side's rows.
    pub order: Vec<SortKey>,
    pub count: u64,
    /// A left row without a match is kept.
    pub is_outer: bool,
}

impl JoinKind {
    /// Whether joins may change places with it.
    pub fn is_reorderable(&self) -> bool {
        !matches!(self, JoinKind::Full | JoinKind::First(_))
    }

    pub fn outputs_right(&self) -> bool {
        matches!(self, JoinKind::Inner | JoinKind::Left | JoinKind::Full | JoinKind::First(_))
    }
}

/// Gives the keys, then the grouping set's number if there are sets, then the calls.
#[derive(Clone)]
pub struct Aggregate {
    pub keys: Vec<Output>,
    pub grouping_sets: Option<GroupingSets>,
    pub calls: Vec<(Attribute, AggregateCall)>,
    pub input: Plan,
}

/// A key is NULL in the rows of a set that lacks it, so here no key may pass through.
#[derive(Clone)]
pub struct GroupingSets {
    /// Positions among the keys. A set may be empty or repeated.
    pub sets: Vec<Vec<usize>>,
    /// An `int4`: the position of the row's set, from which `grouping()` is computed.
    pub number: Attribute,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AggregateCall {
    pub function: AggregateFunction,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub order: Vec<SortKey>,
    /// `true` where the call has no FILTER.
    pub filter: Expr,
}

impl AggregateCall {
    pub fn new(function: AggregateFunction, args: Vec<Expr>) -> AggregateCall {
        AggregateCall { function, args, distinct: false, order: Vec::new(), filter: Expr::boolean(true) }
    }

    /// The call with a column for its result.
    pub fn named(self) -> (Attribute, AggregateCall) {
        (Attribute::new(&*self.function.name, self.function.ty.clone()), self)
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.args.iter().chain(self.order.iter().map(|key| &key.expr)).chain([&self.filter])
    }

    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.args.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr)).chain([&mut self.filter])
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SortKey {
    pub expr: Expr,
    pub order: SortOrder,
}

/// Repeats each input row beside the rows of its calls, which run in step; a shorter one is padded with NULLs.
/// Gives the input's columns, the calls' and then the ordinality.
#[derive(Clone)]
pub struct ProjectSet {
    pub calls: Vec<SetCall>,
    /// An `int8` that counts from 1 for each input row.
    pub ordinality: Option<Attribute>,
    pub input: Plan,
}

#[derive(Clone)]
pub struct SetCall {
    pub function: SetFunction,
    pub args: Vec<Expr>,
    /// One for each column of the function.
    pub columns: Vec<Attribute>,
    /// Another call beside it gives as many rows, so it is needed only for its own columns.
    pub is_covered: bool,
}

/// Gives the anchor's rows, then runs `step` on the rows of the last round until there are none.
#[derive(Clone)]
pub struct Recursive {
    pub id: SharedId,
    pub columns: Vec<Attribute>,
    pub anchor: Branch,
    pub step: Branch,
    /// UNION rather than UNION ALL: a row that was seen before is dropped.
    pub distinct: bool,
}
