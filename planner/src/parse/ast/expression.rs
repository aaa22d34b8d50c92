//! Expressions, with their calls, windows and types.

use super::json::{JsonForm, JsonFormat};
use super::node::{Ident, Name, Node, Span};
use super::query::Query;

pub type Expr = Node<ExprKind>;

#[derive(PartialEq)]
pub enum ExprKind {
    Column(Name),
    /// `table.*`
    Wildcard(Name),
    /// The one key of ORDER BY ALL.
    All,
    /// An item of VALUES, or what is assigned.
    Default,
    Literal(Literal),
    /// Counted from 1.
    Parameter(usize),
    Prefix(Operator, Expr),
    Binary(Expr, Operator, Expr),
    /// `set` is a subquery, or else an array.
    Quantified {
        left: Expr,
        operator: Operator,
        quantifier: Quantifier,
        set: Expr,
    },
    /// As in PostgreSQL, `(a AND b) AND c` has three terms, and `a AND (b AND c)` has two.
    Connective(Connective, Vec<Expr>),
    Not(Expr),
    Is {
        operand: Expr,
        keyword: Span,
        negated: bool,
        test: Test,
    },
    Between(Between),
    /// A list of just a subquery stands for its rows.
    In {
        value: Expr,
        negated: bool,
        list: Vec<Expr>,
    },
    Call(Box<Call>),
    Cast {
        kind: CastKind,
        operand: Expr,
        ty: TypeName,
    },
    Case {
        operand: Option<Expr>,
        arms: Vec<CaseArm>,
        otherwise: Option<Expr>,
    },
    /// GROUP BY takes one without the keyword ROW for a list of keys.
    Row {
        fields: Vec<Expr>,
        has_keyword: bool,
    },
    Array(Vec<Expr>),
    ArraySubquery(Query),
    Exists(Query),
    Subquery(Query),
    Access(Expr, Vec<Accessor>),
    /// `(record).*`
    Expand(Expr),
    Collate(Expr, Name),
    /// An operand of a JSON form, marked FORMAT JSON.
    FormatJson(Expr, JsonFormat),
    Json(Box<JsonForm>),
}

impl Expr {
    pub fn literal(literal: Literal, span: Span) -> Expr {
        Node::new(ExprKind::Literal(literal), span)
    }

    pub fn string(text: &str, span: Span) -> Expr {
        Expr::literal(Literal::String(text.to_owned()), span)
    }

    /// Where an error in it is reported: at its first operand, within any parentheses and casts.
    pub fn position(&self) -> usize {
        let mut expr = self;
        loop {
            expr = match expr.get() {
                ExprKind::Binary(first, ..)
                | ExprKind::Quantified { left: first, .. }
                | ExprKind::Is { operand: first, .. }
                | ExprKind::Between(Between { value: first, .. })
                | ExprKind::In { value: first, .. }
                | ExprKind::Cast { operand: first, .. }
                | ExprKind::Access(first, _)
                | ExprKind::Collate(first, _) => first,
                ExprKind::Connective(_, items)
                | ExprKind::Row { fields: items, has_keyword: false }
                | ExprKind::Array(items)
                    if !items.is_empty() =>
                {
                    &items[0]
                }
                ExprKind::Call(call) => return call.name.position(),
                ExprKind::Subquery(query) | ExprKind::Exists(query) => return query.body.span.start,
                _ => return expr.span.start,
            };
        }
    }
}

#[derive(PartialEq)]
pub enum Literal {
    Null,
    Boolean(bool),
    /// As written, with its sign.
    Number(String),
    String(String),
    /// `B'101'` or `X'1f'`. Analysis checks the digits.
    Bits {
        prefix: char,
        digits: String,
    },
}

#[derive(PartialEq)]
pub struct Operator {
    pub symbol: String,
    pub span: Span,
}

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Comparison,
    /// BETWEEN, IN, LIKE and SIMILAR TO.
    Membership,
    /// Every operator without a level of its own.
    Other,
    Sum,
    Product,
    Power,
    AtTimeZone,
    Collate,
    Sign,
}

impl Precedence {
    pub fn of(symbol: &str) -> Precedence {
        match symbol {
            "=" | "<>" | "<" | "<=" | ">" | ">=" => Precedence::Comparison,
            "+" | "-" => Precedence::Sum,
            "*" | "/" | "%" => Precedence::Product,
            "^" => Precedence::Power,
            _ => Precedence::Other,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quantifier {
    Any,
    All,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Connective {
    And,
    Or,
}

impl Connective {
    pub fn keyword(self) -> &'static str {
        match self {
            Connective::And => "AND",
            Connective::Or => "OR",
        }
    }
}

/// What follows IS or IS NOT.
#[derive(PartialEq)]
pub enum Test {
    Null,
    True,
    False,
    Unknown,
    DistinctFrom(Expr),
    /// `kind` is `value`, `scalar`, `array` or `object`.
    Json {
        kind: &'static str,
        unique_keys: bool,
    },
}

#[derive(PartialEq)]
pub struct Between {
    pub value: Expr,
    pub keyword: Span,
    pub negated: bool,
    pub symmetric: bool,
    pub low: Expr,
    pub high: Expr,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CastKind {
    Cast,
    TryCast,
}

#[derive(PartialEq)]
pub struct CaseArm {
    pub condition: Expr,
    pub result: Expr,
}

#[derive(PartialEq)]
pub enum Accessor {
    Field(Ident),
    Index(Expr),
    Slice(Option<Expr>, Option<Expr>),
}

#[derive(PartialEq)]
pub struct TypeName {
    /// As in `pg_type`.
    pub name: Name,
    /// Signed numbers.
    pub modifiers: Vec<String>,
    /// An interval's first and last field.
    pub fields: Option<[&'static str; 2]>,
    pub is_array: bool,
}

#[derive(PartialEq)]
pub struct Call {
    pub name: Name,
    pub args: Vec<Argument>,
    /// `f(*)`, which leaves `args` empty.
    pub star: bool,
    pub distinct: bool,
    pub order: Vec<OrderKey>,
    pub within_group: Vec<OrderKey>,
    pub filter: Option<Expr>,
    pub ignores_nulls: bool,
    pub over: Option<Over>,
}

impl Call {
    pub fn new(name: Name, args: Vec<Expr>) -> Call {
        Call {
            name,
            args: args.into_iter().map(Argument::from).collect(),
            star: false,
            distinct: false,
            order: Vec::new(),
            within_group: Vec::new(),
            filter: None,
            ignores_nulls: false,
            over: None,
        }
    }
}

#[derive(PartialEq)]
pub struct Argument {
    pub is_variadic: bool,
    pub name: Option<Ident>,
    pub value: Expr,
}

impl From<Expr> for Argument {
    fn from(value: Expr) -> Argument {
        Argument { is_variadic: false, name: None, value }
    }
}

#[derive(PartialEq)]
pub struct OrderKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(PartialEq)]
pub enum Over {
    Named(Ident),
    Window(Node<Window>),
}

#[derive(PartialEq)]
pub struct Window {
    /// The named window that it builds on.
    pub base: Option<Ident>,
    pub partition: Vec<Expr>,
    pub order: Vec<OrderKey>,
    pub frame: Option<Frame>,
}

#[derive(PartialEq)]
pub struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclusion: FrameExclusion,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FrameUnits {
    Rows,
    Range,
    Groups,
}

/// No offset means UNBOUNDED.
#[derive(PartialEq)]
pub enum FrameBound {
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum FrameExclusion {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}
