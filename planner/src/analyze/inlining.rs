//! Calls of users' functions, which are written in SQL. A body is analyzed anew in the place of each call.

use foldhash::HashMap;
use veer_expr::cast::{CastContext, Scales, coerce, context_needed};
use veer_expr::functions::registry;
use veer_expr::{Attribute, Derivation, Environment, Error, Expr, Field, Result, SqlType, bail, error};

use super::calls::{Arguments, Call, needless_definitions, unknown_function};
use super::deferred::Deferred;
use super::query::named_columns;
use super::scope::{Clause, Range};
use super::types::{as_row_type, unmodified_type};
use super::{Analyzer, output};
use crate::parse::ast::{self, Alias, Ident};
use crate::parse::{FunctionDefinition, Parameter, Returned};
use crate::plan::{JoinKind, Node};
use crate::{Catalog, Function, Input, Plan};

/// With the views that they lie within.
const MAX_CALL_DEPTH: usize = 100;

#[derive(PartialEq)]
pub struct FunctionTypes {
    /// A parameter without a name has an empty one.
    pub parameters: Vec<Field>,
    /// How many of the last parameters have one.
    pub defaults: usize,
    /// The one column of a function that is not a table has no name.
    pub results: Vec<Field>,
    pub is_set: bool,
}

impl FunctionTypes {
    pub fn of(definition: &FunctionDefinition) -> Result<FunctionTypes> {
        let field = |name: Option<&Ident>, ty| {
            Ok(Field { name: name.map(|it| it.value.clone()).unwrap_or_default(), ty: unmodified_type(ty)? })
        };
        let (parameters, result) = (&definition.signature.parameters, &definition.signature.result);
        Ok(FunctionTypes {
            parameters: parameters.iter().map(|it| field(it.name.as_ref(), &it.ty)).collect::<Result<_>>()?,
            defaults: parameters.iter().filter(|it| it.default.is_some()).count(),
            results: match result {
                Returned::Value(ty) | Returned::SetOf(ty) => vec![field(None, ty)?],
                Returned::Table(columns) => {
                    columns.iter().map(|(name, ty)| field(Some(name), ty)).collect::<Result<_>>()?
                }
            },
            is_set: !matches!(result, Returned::Value(_)),
        })
    }

    /// The same for a function that is being made.
    pub fn checked(definition: &FunctionDefinition, catalog: &dyn Catalog) -> Result<FunctionTypes> {
        let (parameters, result) = (&definition.signature.parameters, &definition.signature.result);
        let results = match result {
            Returned::Value(ty) | Returned::SetOf(ty) => vec![ty],
            Returned::Table(columns) => columns.iter().map(|(_, ty)| ty).collect(),
        };
        for ty in parameters.iter().map(|parameter| &parameter.ty).chain(results) {
            unmodified_type(ty).map_err(|error| as_row_type(error, ty, catalog))?;
        }
        FunctionTypes::of(definition)
    }

    /// The argument for each parameter, or `None` for its default. Absent if they don't fit.
    fn matched(&self, args: &Arguments) -> Option<Vec<Option<Expr>>> {
        let mut given: Vec<_> = args.positional.iter().cloned().map(Some).collect();
        given.resize(self.parameters.len().max(given.len()), None);
        for (name, value) in &args.named {
            let place = self.parameters.iter().position(|parameter| parameter.name == *name)?;
            given[place].replace(value.clone()).is_none().then_some(())?;
        }
        let fits = |(place, arg): (usize, &Option<Expr>)| match (arg, self.parameters.get(place)) {
            (Some(arg), Some(parameter)) => context_needed(arg.ty(), &parameter.ty) == Some(CastContext::Implicit),
            (None, Some(_)) => place + self.defaults >= self.parameters.len(),
            (_, None) => false,
        };
        given.iter().enumerate().all(fits).then_some(given)
    }

    /// As PostgreSQL ranks overloads: by the arguments of just the right types, and then by preferred types.
    fn rank(&self, given: &[Option<Expr>]) -> [usize; 3] {
        let pairs = || {
            given.iter().zip(&self.parameters).filter_map(|(arg, it)| Some((arg.as_ref()?.ty().unmodified(), &it.ty)))
        };
        [
            pairs().filter(|(given, wanted)| given == *wanted).count(),
            pairs()
                .filter(|(given, wanted)| {
                    given != *wanted && wanted.is_preferred() && given.category() == wanted.category()
                })
                .count(),
            pairs().filter(|(given, wanted)| *given == SqlType::Unknown && wanted.is_string()).count(),
        ]
    }
}

/// The overload that a call means, and its arguments.
struct Chosen {
    function: Function,
    types: FunctionTypes,
    given: Vec<Option<Expr>>,
}

/// Fails unless the function could be called now.
pub fn check_function(name: &str, function: Function, env: &Environment) -> Result<()> {
    let types = FunctionTypes::of(&function.definition)?;
    if function.definition.body.has_varying_columns() {
        bail!(FEATURE_NOT_SUPPORTED, "PIVOT in a function needs a list of values, with IN");
    }
    let unknown = |parameter: &Field| Expr::from(&Attribute::new(&parameter.name, parameter.ty.clone()));
    // First with every default, and then with none.
    let mut given: Vec<_> = types.parameters.iter().map(|parameter| Some(unknown(parameter))).collect();
    let defaults = given.len() - types.defaults..;
    let full = given.clone();
    given[defaults].fill(None);
    let mut chosen = Chosen { function, types, given };
    for given in [chosen.given.clone(), full] {
        chosen.given = given;
        let catalog: &dyn Catalog = &*chosen.function.catalog;
        Analyzer::new(catalog, env, &[], false, Scales::Kept)
            .in_block(Scales::Kept, |this| this.inlined(name, &chosen))?;
    }
    Ok(())
}

impl<'a> Analyzer<'a> {
    /// `name` or `function.name`, within a function.
    pub fn named_parameter(&self, parts: &[Ident]) -> Option<Expr> {
        let (function, names) = self.function?;
        let name = match parts {
            [name] => name,
            [qualifier, name] if qualifier.value == function => name,
            _ => return None,
        };
        Some(self.parameters[names.iter().position(|own| *own == Some(&name.value))?].clone())
    }

    /// `None` leaves the call to the built-in functions.
    fn chosen(&self, call: &Call, functions: Vec<Function>, args: &Arguments) -> Result<Option<Chosen>> {
        let mut fitting = Vec::<([usize; 3], Chosen)>::new();
        for function in functions.into_iter() {
            let types = FunctionTypes::of(&function.definition)?;
            // One that is earlier on the path hides another with the same parameters.
            let is_hidden = fitting.iter().any(|(_, it)| {
                it.types.parameters.iter().map(|it| &it.ty).eq(types.parameters.iter().map(|it| &it.ty))
            });
            if let Some(given) = types.matched(args).filter(|_| !is_hidden) {
                fitting.push((types.rank(&given), Chosen { function, types, given }));
            }
        }
        fitting.sort_by_key(|(rank, _)| *rank);
        let built_in = registry()
            .exact_matches(call.name, &args.positional)
            .filter(|_| call.schema.is_none() && args.named.is_empty());
        match fitting.pop() {
            None if call.schema.is_some() => Err(unknown_function(call.name, &args.positional)),
            Some((rank, _)) if built_in.is_some_and(|exact| exact >= rank[0]) => Ok(None),
            Some((rank, _)) if fitting.last().is_some_and(|(next, _)| *next == rank) => {
                let error = error!(AMBIGUOUS_FUNCTION, "function {} is not unique", call.name);
                Err(error.with_hint("You might need to add explicit type casts."))
            }
            best => Ok(best.map(|(_, chosen)| chosen)),
        }
    }

    /// The value of the call, if it is of a user's function.
    pub fn inlined_value(&mut self, call: &Call, args: &Arguments) -> Result<Option<Expr>> {
        let functions = self.catalog.functions(call.schema, call.name)?;
        let Some(chosen) = (!functions.is_empty()).then(|| self.chosen(call, functions, args)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        if chosen.types.is_set {
            let error = Error::unsupported(format_args!("a call of the set-returning function {} here", call.name));
            return Err(error.with_hint("Call it alone in FROM."));
        }
        let (plan, placeholders) = self.called(call, &chosen)?;
        if let Some(value) = sole_value(&plan) {
            let args: HashMap<_, _> =
                placeholders.into_iter().map(|(placeholder, arg)| (placeholder, self.once(arg))).collect();
            return Ok(Some(value.substitute(|column| args.get(column).cloned())));
        } else if plan.is_volatile() {
            // A subquery runs once for each distinct set of arguments.
            return Err(Error::unsupported(format_args!(
                "the function {}, which is volatile and has a query,",
                call.name
            )));
        }
        for (placeholder, arg) in placeholders {
            self.defer(&[placeholder], Deferred::Computed(arg));
        }
        let value = plan.columns()[0].clone();
        self.defer(std::slice::from_ref(&value), Deferred::Join { kind: JoinKind::Left, right: plan.limit(1) });
        Ok(Some((&value).into()))
    }

    /// The rows of the call, if it is of a user's set-returning function.
    pub fn inlined_rows(
        &mut self,
        written: &'a ast::Call,
        with_ordinality: bool,
        alias: Option<&Alias>,
    ) -> Result<Option<(Plan, Range)>> {
        let call = self.written_call(written)?;
        let functions = self.catalog.functions(call.schema, call.name)?;
        if functions.iter().all(|function| matches!(function.definition.signature.result, Returned::Value(_))) {
            return Ok(None);
        }
        let args = self.in_clause(Clause::Plain("functions in FROM"), |this| this.bound_arguments(call.args))?;
        let Some(chosen) = self.chosen(&call, functions, &args)?.filter(|chosen| chosen.types.is_set) else {
            return Ok(None);
        };
        call.refuse_aggregate_syntax()?;
        if with_ordinality {
            return Err(Error::unsupported("WITH ORDINALITY for a function in SQL"));
        } else if alias.iter().flat_map(|alias| &alias.columns).any(|(_, ty)| ty.is_some()) {
            return Err(needless_definitions());
        }
        let (mut plan, placeholders) = self.called(&call, &chosen)?;
        if !placeholders.is_empty() {
            let args = self.attach(Plan::one_row(), placeholders.iter().map(|(_, arg)| arg))?.project(placeholders);
            plan = args.join(JoinKind::Inner, &plan, Expr::boolean(true)).select(plan.columns());
        }
        // The declared result has no collation, whatever the body's columns have.
        let declared = |column: &Attribute| (Attribute::new(column.name(), column.ty().clone()), column.into());
        let plan = plan.project(plan.columns().iter().map(declared).collect());
        let is_scalar = chosen.types.results[0].name.is_empty();
        let mut range = Range { is_scalar, ..Range::new(Some(call.name.to_owned()), named_columns(&plan)) };
        if is_scalar {
            range.columns[0].0 = alias.map_or(call.name, |alias| &alias.name.value).to_owned();
        }
        Ok(Some((plan, range)))
    }

    fn called(&mut self, call: &Call, chosen: &Chosen) -> Result<(Plan, Vec<(Attribute, Expr)>)> {
        if let Some(Derivation::Explicit(own) | Derivation::Implicit(own)) = self.operands_collation
            && !own.is_default()
        {
            return Err(Error::unsupported(format_args!("an argument of {} with a collation of its own", call.name)));
        }
        self.mentions.push(crate::Mention::new(call.span.clone(), &chosen.function.schema, call.name));
        self.inlined(call.name, chosen)
    }

    /// The body's rows, which read a placeholder for each argument that is not a constant.
    fn inlined(
        &mut self,
        name: &str,
        Chosen { function, types, given }: &Chosen,
    ) -> Result<(Plan, Vec<(Attribute, Expr)>)> {
        if self.open_views.contains(&function.oid) {
            return Err(
                Error::unsupported(format_args!("recursion in function {name}")).with_hint("Use WITH RECURSIVE.")
            );
        } else if self.open_views.len() >= MAX_CALL_DEPTH {
            bail!(STATEMENT_TOO_COMPLEX, "functions are nested more than {MAX_CALL_DEPTH} deep");
        }
        self.relations.push(function.oid);
        self.inputs.push(Input { schema: function.schema.clone(), name: function.key.clone(), columns: Vec::new() });
        let (definition, open_views) = (&function.definition, [&self.open_views[..], &[function.oid]].concat());
        let new_analyzer = |parameters| Analyzer {
            depth: self.depth,
            blocks: self.blocks,
            open_views: open_views.clone(),
            ..Analyzer::new(&*function.catalog, self.env, parameters, self.marks_presence, self.inner_scales)
        };
        let (mut args, mut placeholders) = (Vec::new(), Vec::new());
        for ((given, Field { ty, .. }), Parameter { default, .. }) in
            given.iter().zip(&types.parameters).zip(&definition.signature.parameters)
        {
            let arg = match (given, default) {
                (None, Some(default)) => {
                    new_analyzer(&[]).default_argument(default, ty).map_err(Error::without_position)?
                }
                (given, _) => coerce(given.clone().expect("it has no default"), ty, CastContext::Implicit, self.env)?,
            };
            if arg.is_constant() {
                args.push(arg);
            } else {
                placeholders.push(output("argument", arg));
                args.push((&placeholders[placeholders.len() - 1].0).into());
            }
        }
        let names: Vec<_> =
            definition.signature.parameters.iter().map(|it| Some(it.name.as_ref()?.value.as_str())).collect();
        let mut inner = Analyzer { function: Some((name, &names)), ..new_analyzer(&args) };
        // A position would be one in the function's text, not in the client's.
        let plan = inner.function_body(name, definition, types).map_err(Error::without_position)?;
        self.absorb_findings(&inner);
        Ok((plan, placeholders))
    }

    fn default_argument(&mut self, written: &'a ast::Expr, ty: &SqlType) -> Result<Expr> {
        let value = self.in_block(Scales::Kept, |this| {
            this.in_clause(Clause::Plain("DEFAULT expressions"), |this| this.expr(written))
        })?;
        if !value.attributes().is_empty() {
            bail!(FEATURE_NOT_SUPPORTED, "cannot use subquery in DEFAULT expression");
        }
        self.assigned(value, ty, "DEFAULT")
    }

    fn function_body(&mut self, name: &str, definition: &'a FunctionDefinition, types: &FunctionTypes) -> Result<Plan> {
        let relation = self.query(definition.body.root(), Scales::Kept)?;
        let (mut plan, mut values) = (relation.plan.clone(), relation.expressions());
        let converts = |(value, result): (&Expr, &Field)| {
            context_needed(value.ty(), &result.ty).is_some_and(|it| it <= CastContext::Assignment)
        };
        if values.len() != types.results.len() || !values.iter().zip(&types.results).all(converts) {
            let found: Vec<_> = values.iter().map(|value| value.ty().to_string()).collect();
            let error = error!(INVALID_FUNCTION_DEFINITION, "return type mismatch in function {name}");
            return Err(error.with_detail(format!("Its query gives {}.", found.join(", "))));
        }
        let has_null =
            Expr::or(self.parameters.iter().filter(|_| definition.is_strict).map(|arg| arg.clone().null_test()));
        match sole_value(&plan).filter(|_| !types.is_set) {
            Some(value) => {
                values[0] = relation.untyped[0].clone().unwrap_or(value.clone());
                plan = Plan::one_row();
            }
            None => plan = plan.filter(has_null.clone().negated()),
        }
        let result = |(value, Field { name: own, ty }): (Expr, &Field)| {
            let mut value = coerce(value, ty, CastContext::Assignment, self.env)?;
            if plan.columns().is_empty() && has_null.as_bool() != Some(false) {
                value = Expr::case([(has_null.clone(), Expr::null(value.ty().clone()))], value);
            }
            Ok(output(if own.is_empty() { name } else { own }, value))
        };
        Ok(plan.project(values.into_iter().zip(&types.results).map(result).collect::<Result<_>>()?))
    }
}

/// That of a query which is only `SELECT expression`.
fn sole_value(plan: &Plan) -> Option<&Expr> {
    let Node::Project { outputs, input } = plan.node() else { return None };
    match (&outputs[..], input.node()) {
        ([(_, value)], Node::Values { columns, rows }) if columns.is_empty() && rows.len() == 1 => Some(value),
        _ => None,
    }
}
