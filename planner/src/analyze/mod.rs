//! Turns a parsed query into a typed plan, with PostgreSQL's name resolution, coercions and errors.
//!
//! An expression binds to an [`Expr`] in one pass. A part that needs a plan node of its own (a subquery, a window call,
//! a set-returning call) binds to a new column, and is [`deferred`] until a clause that reads the column is planned.
//! Correlation is left as references to outer columns, for the optimizer to remove.

mod aggregates;
mod asof;
mod calls;
mod change;
mod collation;
mod collation_keys;
mod comparison;
mod ctes;
mod declared_types;
mod defaults;
mod deferred;
mod describe;
mod expression;
mod fields;
mod files;
mod from;
mod grouping;
mod hints;
mod hypothetical;
mod ignore_nulls;
mod inlining;
mod insert;
mod joins;
mod json;
mod json_query;
mod json_records;
mod json_table;
mod limit;
mod merge;
mod names;
mod pivot;
mod qualify;
mod query;
mod restrictions;
mod row_types;
mod sampling;
mod scales;
mod scope;
mod select;
mod set_operations;
mod settings;
mod spelling;
mod subqueries;
mod tail;
mod traversal;
mod types;
mod unpivot;
mod versions;
mod views;
mod wildcards;
mod windows;

use std::sync::Arc;

use foldhash::HashMap;
use veer_expr::cast::{CastContext, Scales, cast, number_literal};
use veer_expr::{
    Attribute, AttributeSet, ColumnShape, Derivation, Environment, Error, Expr, Field, Op, Result, SqlState, SqlType,
    Structure, Value, bail, with_stack,
};

pub use self::change::{CHANGE_COLUMNS, Target};
pub use self::collation::collation_for;
use self::ctes::Cte;
pub use self::defaults::lasting_default;
use self::deferred::Deferred;
pub use self::files::stored_as;
pub use self::inlining::{FunctionTypes, check_function};
use self::scope::Level;
use self::settings::SettingsUse;
pub use self::types::{column_rounding, is_type_of_postgres};
use crate::parse::Query;
use crate::{Catalog, Input, Mention, Origin, Plan};

/// Limits that are far above real use. Past them, a query is refused with 54001.
const MAX_DEPTH: usize = 10_000;
const MAX_QUERY_BLOCKS: usize = 100_000;

#[derive(Clone, Copy)]
pub enum Parameters<'a> {
    /// The types that the client declared, where a missing or `Unknown` one is inferred. The plan must not be run.
    Declared(&'a [SqlType]),
    /// The types that analysis gave before, and a value of each. They are planned as constants.
    Bound(&'a [SqlType], &'a [Value]),
}

impl Parameters<'_> {
    /// For a query that may have no parameters.
    pub const NONE: Parameters<'static> = Parameters::Bound(&[], &[]);
}

/// What a query's rows are for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Result,
    /// They are converted as INSERT converts them for these columns.
    Columns(&'a [ColumnShape]),
    /// A new table, whose columns get the types that they would in PostgreSQL.
    Table,
    /// The query is INSERT, UPDATE, DELETE or MERGE.
    Change(&'a Target),
}

const UNTIL_BOUND: &str = "the columns are not known until it has a value";

pub struct Analyzed {
    pub plan: Plan,
    /// One for each column of the plan. Binding values keeps each type's OID, but may change its representation.
    pub columns: Vec<Field>,
    pub origins: Vec<Origin>,
    pub parameters: Vec<SqlType>,
    /// The OIDs of the tables and views that the query names.
    pub relations: Vec<u32>,
    pub inputs: Vec<Input>,
    pub mentions: Vec<Mention>,
    /// For the client: the hints that cannot apply.
    pub notices: Vec<String>,
    /// The unbound values that choose tables' versions. Its columns are those of the current ones, and may yet change.
    pub unbound_versions: Vec<Expr>,
}

pub fn analyze(query: &Query, catalog: &dyn Catalog, env: &Environment, parameters: Parameters) -> Result<Analyzed> {
    analyze_for(query, Purpose::Result, catalog, env, parameters)
}

pub fn analyze_for(
    query: &Query,
    purpose: Purpose,
    catalog: &dyn Catalog,
    env: &Environment,
    parameters: Parameters,
) -> Result<Analyzed> {
    catalog.expect(query);
    let attempt = |parameters: &[Expr], env: &Environment, marks_presence: bool, inner_scales: Scales| {
        let mut analyzer = Analyzer::new(catalog, env, parameters, marks_presence, inner_scales);
        analyzer.target = if let Purpose::Change(target) = purpose { Some(target) } else { None };
        analyzer.makes_table = matches!(purpose, Purpose::Table);
        let plan = match purpose {
            Purpose::Columns(columns) => analyzer.rows_for(query.root(), columns),
            _ => analyzer.query(query.root(), Scales::Kept).map(|relation| relation.plan),
        };
        // The version that is meant may have what the current one lacks.
        let may_pass =
            |error: &Error| !analyzer.unbound_versions.is_empty() && error.state != SqlState::UNDEFINED_TABLE;
        let plan = plan.map_err(|error| if may_pass(&error) { awaiting("AS OF") } else { error })?;
        analyzer.check_lost_are_unused(&plan, "the view")?;
        let declared = if let Purpose::Table = purpose { analyzer.declared_types(&plan) } else { Vec::new() };
        for column in plan.columns() {
            analyzer.settings.note_type(column.ty());
        }
        let analyzed = Analyzed {
            columns: fields_of(&plan),
            origins: analyzer.origins_of(&plan),
            plan,
            parameters: Vec::new(),
            relations: analyzer.relations,
            inputs: analyzer.inputs,
            mentions: analyzer.mentions,
            notices: analyzer.notices,
            unbound_versions: analyzer.unbound_versions,
        };
        let Analyzer { lacks_presence, pads_decimals, settings, .. } = analyzer;
        Result::Ok((analyzed, Findings { lacks_presence, pads_decimals, settings, declared }))
    };
    let with_true_scales = |parameters: &[Expr], analyzed: Analyzed, findings: Findings| {
        let Findings { lacks_presence, pads_decimals, settings, .. } = findings;
        if !lacks_presence && !pads_decimals && !settings.calls_set_config {
            return Ok(analyzed);
        }
        let fixed_settings = settings.calls_set_config.then(|| settings.bound.into());
        let env = Environment { fixed_settings, ..env.clone() };
        let again = |scales| attempt(parameters, &env, lacks_presence, scales).map(|(analyzed, _)| analyzed);
        if !pads_decimals {
            return again(Scales::Widest);
        }
        // INSERT converts its rows in ways that bear no marks.
        if matches!(purpose, Purpose::Result | Purpose::Table)
            && let Ok(marked) = again(Scales::Marked)
            && let Some(plan) = scales::restore(&marked.plan, &env)
        {
            return Ok(Analyzed { columns: fields_of(&plan), plan, ..marked });
        }
        again(Scales::Kept)
    };
    let run = |parameters: &[Expr]| {
        let (analyzed, mut findings) = attempt(parameters, env, false, Scales::Widest)?;
        let (declared, analyzed) =
            (std::mem::take(&mut findings.declared), with_true_scales(parameters, analyzed, findings)?);
        if declared.is_empty() {
            return Ok(analyzed);
        }
        let plan = declared_types::widened(&analyzed.plan, &declared, env)?;
        Result::Ok(Analyzed { columns: fields_of(&plan), plan, ..analyzed })
    };
    let placeholders = |types: &[SqlType]| -> Vec<Expr> {
        types
            .iter()
            .enumerate()
            .map(|(index, ty)| (&Attribute::new(format!("${}", index + 1), ty.clone())).into())
            .collect()
    };
    let (analyzed, parameters) = match parameters {
        Parameters::Bound(types, values) => {
            let literal = |(value, ty): (&Value, &SqlType)| match value {
                Value::Numeric(number) => number_literal(number),
                _ => Expr::literal(value.clone(), ty.clone()),
            };
            (run(&values.iter().zip(types).map(literal).collect::<Vec<_>>())?, types.to_vec())
        }
        Parameters::Declared(declared) => {
            let mut types = declared.to_vec();
            types.resize(types.len().max(query.parameter_count()), SqlType::Unknown);
            if types.contains(&SqlType::Unknown) {
                let untyped = placeholders(&types);
                types = inferred_types(&run(&untyped)?, &untyped)?;
            }
            (run(&placeholders(&types))?, types)
        }
    };
    Ok(Analyzed { parameters, ..analyzed })
}

/// What a first analysis has learned that calls for another.
struct Findings {
    lacks_presence: bool,
    pads_decimals: bool,
    settings: SettingsUse,
    /// For a new table, see [`declared_types`].
    declared: Vec<bool>,
}

/// For a table whose columns depend on a parameter.
fn awaiting(construct: &str) -> Error {
    Error::new(SqlState::FEATURE_NOT_SUPPORTED, format!("with a parameter in {construct}, {UNTIL_BOUND}"))
}

/// Whether analysis failed only because the parameters have no values yet.
pub fn awaits_parameters(error: &Error) -> bool {
    error.state == SqlState::FEATURE_NOT_SUPPORTED && error.message.ends_with(UNTIL_BOUND)
}

fn fields_of(plan: &Plan) -> Vec<Field> {
    plan.columns().iter().map(|column| Field { name: column.name().to_owned(), ty: column.ty().clone() }).collect()
}

/// An untyped parameter has the type that the plan casts it to. Text is also what one gets for want of anything better,
/// so any other wins.
fn inferred_types(analyzed: &Analyzed, parameters: &[Expr]) -> Result<Vec<SqlType>> {
    let mut found: HashMap<Attribute, SqlType> = HashMap::default();
    let mut visit = |expr: &Expr| {
        if let (Op::Cast(_), [operand]) = (expr.op(), expr.args())
            && let Some(operand) = operand.as_attribute().filter(|operand| *operand.ty() == SqlType::Unknown)
            && found.get(operand).is_none_or(|ty| *ty == SqlType::Text)
        {
            found.insert(operand.clone(), expr.ty().unmodified());
        }
        false
    };
    analyzed.plan.walk(&mut |plan| plan.node().expressions().into_iter().for_each(|expr| _ = expr.any(&mut visit)));
    for version in &analyzed.unbound_versions {
        version.any(&mut visit);
    }
    let typed = |(index, parameter): (usize, &Expr)| match (
        parameter.ty(),
        parameter.as_attribute().and_then(|parameter| found.get(parameter)),
    ) {
        (SqlType::Unknown, None) => {
            bail!(INDETERMINATE_DATATYPE, "could not determine data type of parameter ${}", index + 1)
        }
        (SqlType::Unknown, Some(ty)) | (ty, _) => Ok(ty.clone()),
    };
    parameters.iter().enumerate().map(typed).collect()
}

struct Analyzer<'a> {
    catalog: &'a dyn Catalog,
    env: &'a Environment,
    parameters: &'a [Expr],
    target: Option<&'a Target>,
    /// The results of casts that name a precision.
    declared_decimals: Vec<Expr>,
    /// Whether the query's types become those of a table.
    makes_table: bool,
    mentions: Vec<Mention>,
    /// The relations that have other columns than the view knows.
    outgrown: Vec<u32>,
    row_types: Vec<row_types::RowType>,
    /// Within a function: its name, and those of its parameters.
    function: Option<(&'a str, &'a [Option<&'a str>])>,
    /// The query blocks that are open, outermost first.
    levels: Vec<Level<'a>>,
    /// The WITH queries of the open blocks, outermost first.
    ctes: Vec<Cte<'a>>,
    /// The names with capitals among the columns of the tables read so far.
    capitalized: foldhash::HashSet<String>,
    deferred: HashMap<Attribute, Deferred>,
    relations: Vec<u32>,
    inputs: Vec<Input>,
    /// Whether the user may not read some of the inputs, which only a view can name.
    has_hidden_input: bool,
    /// Stand-ins for the columns that a view knew and that are gone, with the names of their tables.
    lost: Vec<(Attribute, String)>,
    /// The columns that the user may not read, each with the error for naming it.
    forbidden: HashMap<Attribute, Error>,
    /// The columns of the tables that were read under row security.
    secured: AttributeSet,
    origins: HashMap<Attribute, Origin>,
    /// Those of them that were declared NOT NULL.
    required: AttributeSet,
    /// Of the nested columns among the items of FROM.
    structures: HashMap<Attribute, Arc<Structure>>,
    /// Whether this block has taken `asof` for an alias.
    has_asof_alias: bool,
    /// The OIDs of the views that this query lies within.
    open_views: Vec<u32>,
    depth: usize,
    blocks: usize,
    notices: Vec<String>,
    unbound_versions: Vec<Expr>,
    /// See [`scope::Presence`]. A query that lacks the marks is analyzed again with them.
    marks_presence: bool,
    lacks_presence: bool,
    /// What becomes of decimals of different scales where they are computed with. One scale for all is far faster.
    inner_scales: Scales,
    /// Whether that has given a value trailing zeros. See [`scales`].
    pads_decimals: bool,
    /// Within an expression, that of the operands bound so far. See [`collation`].
    operands_collation: Option<Derivation>,
    settings: SettingsUse,
}

/// An analyzed query. Its plan's columns bear the result's names.
struct Relation {
    plan: Plan,
    /// For each column that is a quoted literal, NULL or a parameter, that expression: UNION may still give it a type.
    untyped: Vec<Option<Expr>>,
}

impl From<Plan> for Relation {
    fn from(plan: Plan) -> Relation {
        Relation { untyped: vec![None; plan.columns().len()], plan }
    }
}

impl<'a> Analyzer<'a> {
    fn new(
        catalog: &'a dyn Catalog,
        env: &'a Environment,
        parameters: &'a [Expr],
        marks_presence: bool,
        inner_scales: Scales,
    ) -> Analyzer<'a> {
        Analyzer {
            catalog,
            env,
            parameters,
            target: None,
            declared_decimals: Vec::new(),
            makes_table: false,
            mentions: Vec::new(),
            outgrown: Vec::new(),
            row_types: Vec::new(),
            levels: Vec::new(),
            ctes: Vec::new(),
            capitalized: foldhash::HashSet::default(),
            deferred: HashMap::default(),
            relations: Vec::new(),
            inputs: Vec::new(),
            has_hidden_input: false,
            lost: Vec::new(),
            forbidden: HashMap::default(),
            secured: AttributeSet::new(),
            origins: HashMap::default(),
            required: Default::default(),
            structures: HashMap::default(),
            has_asof_alias: false,
            function: None,
            open_views: Vec::new(),
            depth: 0,
            blocks: 0,
            notices: Vec::new(),
            unbound_versions: Vec::new(),
            marks_presence,
            lacks_presence: false,
            inner_scales,
            pads_decimals: false,
            operands_collation: None,
            settings: SettingsUse::default(),
        }
    }

    fn reads_unbound_parameter(&self, expr: &Expr) -> bool {
        self.parameters.iter().filter_map(Expr::as_attribute).any(|unbound| expr.attributes().contains(unbound))
    }

    /// Runs one level of a recursion over the query.
    fn descend<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH || self.blocks >= MAX_QUERY_BLOCKS {
            bail!(STATEMENT_TOO_COMPLEX, "statement is too complex");
        }
        self.depth += 1;
        let result = with_stack(|| step(self));
        self.depth -= 1;
        result
    }

    fn implicit(&self, expr: Expr, ty: &SqlType) -> Result<Expr> {
        cast(expr, ty, CastContext::Implicit, self.env)
    }

    /// Takes for text what nothing has given a type.
    fn typed(&self, expr: Expr) -> Result<Expr> {
        if *expr.ty() == SqlType::Unknown { self.implicit(expr, &SqlType::Text) } else { Ok(expr) }
    }

    fn function(&self, name: &str, mut args: Vec<Expr>) -> Result<Expr> {
        let (keyed, env) = (self.collate_arguments(name, &mut args)?, self.environment_for(name, &args)?);
        self.uncollated(veer_expr::functions::call(name, args, &env)?, keyed)
    }
}

/// A new column that holds `expr`.
fn output(name: &str, expr: Expr) -> crate::plan::Output {
    (Attribute::collated(name, expr.ty().clone(), collation::inherited_collation(&expr)), expr)
}

/// Gives an error a position, unless it has one.
trait At {
    fn at(self, position: impl Into<Option<usize>>) -> Self;
}

impl<T> At for Result<T> {
    fn at(self, position: impl Into<Option<usize>>) -> Result<T> {
        self.map_err(|error| error.at(position))
    }
}
