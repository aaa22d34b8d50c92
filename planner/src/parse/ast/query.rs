//! Queries and their clauses.

use super::change::Change;
use super::expression::{Call, Expr, OrderKey, TypeName, Window};
use super::json::JsonTable;
use super::node::{Ident, Name, Node, Span};
use super::pivot::{Pivot, Unpivot};

pub type Query = Node<Clauses>;

/// A query's body, and the clauses around it.
#[derive(PartialEq)]
pub struct Clauses {
    pub with: Option<With>,
    pub body: Body,
    pub order: Vec<OrderKey>,
    pub limit: Option<Expr>,
    pub with_ties: bool,
    pub offset: Option<Expr>,
}

impl From<Body> for Clauses {
    fn from(body: Body) -> Clauses {
        Clauses { with: None, body, order: Vec::new(), limit: None, with_ties: false, offset: None }
    }
}

#[derive(PartialEq)]
pub struct With {
    pub recursive: bool,
    pub queries: Vec<Node<Cte>>,
}

#[derive(PartialEq)]
pub struct Cte {
    pub name: Ident,
    pub columns: Vec<Ident>,
    pub materialized: bool,
    pub query: Query,
    pub traversals: Vec<Traversal>,
}

/// A SEARCH or CYCLE clause.
#[derive(PartialEq)]
pub struct Traversal {
    pub kind: TraversalKind,
    /// The columns that it reads.
    pub keys: Vec<Ident>,
    /// The column of SET, and for CYCLE also that of USING.
    pub added: Vec<Ident>,
}

#[derive(PartialEq)]
pub enum TraversalKind {
    DepthFirst,
    BreadthFirst,
    /// The marks of a row that closes a cycle, and of any other.
    Cycle([Expr; 2]),
}

pub type Body = Node<BodyKind>;

#[derive(PartialEq)]
pub enum BodyKind {
    Select(Box<Select>),
    Values(Vec<Node<Vec<Expr>>>),
    SetOperation(SetOperation),
    Parenthesized(Query),
    Describe(Query),
    Summarize(Query),
    /// Only as a whole statement.
    Change(Box<Change>),
}

#[derive(PartialEq)]
pub struct SetOperation {
    pub left: Body,
    pub operator: SetOperator,
    pub all: bool,
    pub by_name: bool,
    pub right: Body,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

impl SetOperator {
    pub fn keyword(self) -> &'static str {
        match self {
            SetOperator::Union => "UNION",
            SetOperator::Intersect => "INTERSECT",
            SetOperator::Except => "EXCEPT",
        }
    }
}

#[derive(PartialEq)]
pub struct Select {
    pub keyword: Span,
    pub hints: Vec<Hint>,
    pub distinct: Option<Distinct>,
    pub items: Vec<SelectItem>,
    pub from: Vec<FromItem>,
    pub condition: Option<Expr>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expr>,
    pub windows: Vec<NamedWindow>,
    pub qualify: Option<Expr>,
}

impl Select {
    pub fn new(keyword: Span, items: Vec<SelectItem>, from: Vec<FromItem>) -> Select {
        Select {
            keyword,
            hints: Vec::new(),
            distinct: None,
            items,
            from,
            condition: None,
            group_by: None,
            having: None,
            windows: Vec::new(),
            qualify: None,
        }
    }
}

#[derive(PartialEq)]
pub struct Hint {
    /// In upper case.
    pub name: String,
    pub args: Vec<HintArgument>,
}

/// Any tokens may be one. What they must be depends on the hint.
#[derive(PartialEq)]
pub enum HintArgument {
    Name(Name),
    Number(String),
    Other(String),
}

#[derive(PartialEq)]
pub enum Distinct {
    Rows,
    On(Vec<Expr>),
}

#[derive(PartialEq)]
pub enum SelectItem {
    Wildcard(Span),
    EditedWildcard(Node<EditedWildcard>),
    Expr(Expr, Option<Ident>),
}

/// `*` or `table.*`, with EXCLUDE, REPLACE or RENAME.
#[derive(PartialEq)]
pub struct EditedWildcard {
    pub table: Option<Name>,
    pub excluded: Vec<Name>,
    pub replaced: Vec<(Expr, Ident)>,
    pub renamed: Vec<(Name, Ident)>,
}

#[derive(PartialEq)]
pub struct GroupBy {
    pub distinct: bool,
    /// Empty for ALL.
    pub elements: Vec<Node<GroupingElement>>,
}

impl GroupBy {
    pub fn has_sets(&self) -> bool {
        !self.elements.iter().all(|element| matches!(element.get(), GroupingElement::Keys(_)))
    }
}

#[derive(PartialEq)]
pub enum GroupingElement {
    Empty,
    Keys(Expr),
    Rollup(Vec<Expr>),
    Cube(Vec<Expr>),
    Sets(Vec<Node<GroupingElement>>),
}

#[derive(PartialEq)]
pub struct NamedWindow {
    pub name: Ident,
    pub window: Node<Window>,
}

pub type FromItem = Node<Aliased>;

#[derive(PartialEq)]
pub struct Aliased {
    pub source: Source,
    pub alias: Option<Alias>,
}

#[derive(PartialEq)]
pub enum Source {
    Table {
        name: Name,
        version: Option<Version>,
        sample: Option<Sample>,
    },
    /// One function, or those of ROWS FROM.
    Functions {
        calls: Vec<Call>,
        with_ordinality: bool,
    },
    Subquery {
        lateral: bool,
        query: Query,
    },
    JsonTable(JsonTable),
    Pivot(Pivot),
    Unpivot(Unpivot),
    /// Each join has all that comes before it for its left side.
    Joined {
        first: FromItem,
        joins: Vec<Join>,
    },
}

#[derive(PartialEq)]
pub struct Alias {
    pub name: Ident,
    /// Only those of functions have types.
    pub columns: Vec<(Ident, Option<TypeName>)>,
    /// It is a bare `asof` before a join. That is an alias to PostgreSQL, and so to Veer unless the query then fails.
    pub may_be_asof: bool,
}

/// What follows AS OF.
#[derive(PartialEq)]
pub enum Version {
    Named(Expr),
    Timestamp(Expr),
}

#[derive(PartialEq)]
pub struct Sample {
    pub method: Name,
    pub args: Vec<Expr>,
    pub seed: Option<Expr>,
}

#[derive(PartialEq)]
pub struct Join {
    pub is_asof: bool,
    pub kind: JoinKind,
    pub right: FromItem,
    pub constraint: JoinConstraint,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
}

#[derive(PartialEq)]
pub enum JoinConstraint {
    Cross,
    Natural,
    On(Expr),
    Using { columns: Vec<Ident>, alias: Option<Ident> },
}
