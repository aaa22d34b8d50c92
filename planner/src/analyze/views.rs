//! Tables and views, as the catalog gives them.

use foldhash::HashMap;
use veer_expr::{Attribute, Error, Expr, Result, SqlState, SqlType, bail, error};

use super::collation::collated_scan;
use super::{Analyzer, output};
use crate::plan::{Barrier, Node, Scan, withheld};
use crate::{Body, Found, Input, Origin, Plan, View};

const MAX_VIEW_DEPTH: usize = 100;

fn lost_column((column, table): &(Attribute, String), view: &str) -> Error {
    error!(UNDEFINED_COLUMN, "view \"{view}\" was made over column \"{}\", which {table} no longer has", column.name())
}

impl Analyzer<'_> {
    pub fn read_relation(&mut self, found: &Found, alias: &str) -> Result<Plan> {
        let is_hidden = !found.schema.is_empty() && self.catalog.is_hidden(&found.schema, &found.name);
        self.has_hidden_input |= is_hidden;
        let shape = found.shape.as_deref();
        let mut plan = match &found.body {
            Body::Table(table) => self.apply_policies(collated_scan(table, alias, shape), found, alias)?,
            // Its errors tell of SQL that the reader cannot look up.
            Body::View(view) if is_hidden => {
                self.expand_view(found, alias, view).map_err(|cause| withheld(cause, "a view within the view"))?
            }
            Body::View(view) => self.expand_view(found, alias, view)?,
        };
        self.relations.push(found.oid);
        for (column, number) in plan.columns().iter().zip(1..=i16::MAX) {
            self.origins.insert(column.clone(), Origin { relation: found.oid, column: number });
        }
        let declared = plan.columns().iter().zip(shape.iter().flat_map(|shape| &shape.columns));
        let required = declared.filter(|(column, declared)| declared.is_required && plan.non_null().contains(*column));
        self.required.extend(required.map(|(column, _)| column.clone()));
        self.note_row_type(&plan, shape);
        let catalog = self.catalog;
        if let Some(known) = catalog.known_columns(&found.schema, &found.name)
            && !known.iter().eq(plan.columns().iter().map(Attribute::name))
        {
            self.outgrown.push(found.oid);
            plan = self.as_known(&plan, known, &found.name);
        }
        self.forbid_columns(found, &plan);
        let names = plan.columns().iter().map(Attribute::name);
        self.capitalized.extend(names.filter(|name| name.bytes().any(|it| it.is_ascii_uppercase())).map(str::to_owned));
        let (schema, name) = (found.schema.clone(), found.name.clone());
        self.inputs.push(Input { schema, name, columns: plan.columns().to_vec() });
        Ok(plan)
    }

    /// Gives exactly the `known` columns, so that `*`, NATURAL JOIN and bare names keep their meaning.
    fn as_known(&mut self, plan: &Plan, known: &[String], table: &str) -> Plan {
        let columns = plan.columns();
        // A new file may change the capitals of a column's name.
        let respelled = |name: &str| {
            columns
                .iter()
                .position(|it| it.name().eq_ignore_ascii_case(name) && !known.iter().any(|own| own == it.name()))
        };
        let exact: HashMap<_, _> = columns.iter().map(Attribute::name).zip(0..).collect();
        let positions: Vec<_> =
            known.iter().map(|name| exact.get(&name[..]).copied().or_else(|| respelled(name))).collect();
        // TABLESAMPLE needs a bare scan.
        if let (Node::Scan(scan), Some(positions)) =
            (plan.node(), positions.iter().copied().collect::<Option<Vec<_>>>())
        {
            let column = |(position, name): (usize, &String)| (position, output(name, (&columns[position]).into()).0);
            return Plan::new(Node::Scan(Scan {
                columns: positions.into_iter().zip(known).map(column).collect(),
                ..scan.clone()
            }));
        }
        let outputs = positions.into_iter().zip(known).map(|(position, name)| {
            let made = output(name, position.map_or(Expr::null(SqlType::Text), |position| (&columns[position]).into()));
            self.lost.extend(position.is_none().then(|| (made.0.clone(), table.to_owned())));
            made
        });
        plan.project(outputs.collect())
    }

    /// A view outlives the columns that it doesn't use.
    pub fn check_lost_are_unused(&self, plan: &Plan, view: &str) -> Result<()> {
        let mut used = None;
        if !self.lost.is_empty() {
            plan.walk(&mut |plan| {
                let is_read = |column| plan.node().expressions().iter().any(|expr| expr.attributes().contains(column));
                used = used.or_else(|| self.lost.iter().find(|(column, _)| is_read(column)));
            });
        }
        used.map_or(Ok(()), |lost| Err(lost_column(lost, view)))
    }

    /// A view sees nothing of the query that reads it.
    fn expand_view(&mut self, found: &Found, name: &str, view: &View) -> Result<Plan> {
        if self.open_views.contains(&found.oid) {
            bail!(INVALID_OBJECT_DEFINITION, "infinite recursion detected in the definition of view \"{name}\"");
        }
        if self.open_views.len() >= MAX_VIEW_DEPTH {
            bail!(STATEMENT_TOO_COMPLEX, "views are nested more than {MAX_VIEW_DEPTH} deep");
        }
        let env = view.environment(self.env);
        view.catalog.expect(&view.query);
        let mut inner = Analyzer {
            depth: self.depth,
            blocks: self.blocks,
            makes_table: self.makes_table,
            open_views: [&self.open_views[..], &[found.oid]].concat(),
            ..Analyzer::new(&*view.catalog, &env, &[], self.marks_presence, self.inner_scales)
        };
        // A position would be one in the view's text, not in the client's.
        let plan = inner.inner_query(view.query.root()).map_err(|error| match (inner.lost.first(), error.state) {
            // The type of its stand-in may not fit.
            (Some(lost), SqlState::UNDEFINED_FUNCTION | SqlState::DATATYPE_MISMATCH) => lost_column(lost, name),
            // Its hint may name a column that the view leaves out.
            _ if inner.has_hidden_input => Error::new(error.state, &error.message),
            _ => error.without_position(),
        })?;
        self.absorb_findings(&inner);
        let named = |(index, column): (usize, &Attribute)| {
            output(view.columns.get(index).map_or(column.name(), String::as_str), column.into())
        };
        let plan = plan.project(plan.columns().iter().enumerate().map(named).collect());
        inner.check_lost_are_unused(&plan, name)?;
        if inner.has_hidden_input {
            return Ok(Node::Barrier(Barrier::concealed(&found.name, name, plan)).into());
        }
        self.notices.append(&mut inner.notices);
        if view.is_security_barrier {
            return Ok(Node::Barrier(Barrier::open(&found.name, name, plan)).into());
        }
        Ok(plan)
    }

    pub fn absorb_findings(&mut self, inner: &Analyzer) {
        self.blocks = inner.blocks;
        self.declared_decimals.extend(inner.declared_decimals.iter().cloned());
        self.structures.extend(inner.structures.clone());
        self.lacks_presence |= inner.lacks_presence;
        self.pads_decimals |= inner.pads_decimals;
        self.settings.absorb(&inner.settings);
    }

    /// For each column of `plan`, the stored column that it only repeats. Clients take a result's NOT NULL from there, so
    /// a column has none if an outer join has made that untrue.
    pub fn origins_of(&self, plan: &Plan) -> Vec<Origin> {
        let mut copies = HashMap::default();
        plan.walk(&mut |plan| {
            let outputs = match plan.node() {
                Node::Project { outputs, .. } => &outputs[..],
                Node::Aggregate(aggregate) => &aggregate.keys,
                _ => &[],
            };
            copies.extend(
                outputs.iter().filter_map(|(column, expr)| {
                    Some((column, expr.as_attribute().filter(|source| *source != column)?))
                }),
            );
        });
        let origin = |column| {
            let mut sources = std::iter::successors(Some(column), |column| copies.get(column).copied());
            let stored = sources.find_map(|source| self.origins.get_key_value(source));
            let is_faithful = |source| !self.required.contains(source) || plan.non_null().contains(column);
            stored.filter(|(source, _)| is_faithful(*source)).map(|(_, origin)| *origin).unwrap_or_default()
        };
        plan.columns().iter().map(origin).collect()
    }
}
