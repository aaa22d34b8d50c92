//! Tables and views, as the catalog gives them.

use foldhash::HashMap;
use veer_expr::{Attribute, Result, bail};

use super::{Analyzer, output};
use crate::plan::{Node, Scan};
use crate::{Body, Found, Origin, Plan, View};

const MAX_VIEW_DEPTH: usize = 100;

impl Analyzer<'_> {
    pub fn read_relation(&mut self, found: &Found, alias: &str) -> Result<Plan> {
        let plan = match &found.body {
            Body::Table(table) => {
                let columns = table.columns().iter().map(|field| Attribute::new(&field.name, field.ty.clone()));
                let columns = columns.enumerate().collect();
                Plan::new(Node::Scan(Scan { table: table.clone(), alias: alias.into(), columns }))
            }
            Body::View(view) => self.expand_view(found.oid, alias, view)?,
        };
        self.relations.push(found.oid);
        for (column, number) in plan.columns().iter().zip(1..=i16::MAX) {
            self.origins.insert(column.clone(), Origin { relation: found.oid, column: number });
            if column.name().bytes().any(|byte| byte.is_ascii_uppercase()) {
                self.capitalized.insert(column.name().to_owned());
            }
        }
        Ok(plan)
    }

    /// A view sees nothing of the query that reads it.
    fn expand_view(&mut self, oid: u32, name: &str, view: &View) -> Result<Plan> {
        if self.open_views.contains(&oid) {
            bail!(INVALID_OBJECT_DEFINITION, "infinite recursion detected in the definition of view \"{name}\"");
        }
        if self.open_views.len() >= MAX_VIEW_DEPTH {
            bail!(STATEMENT_TOO_COMPLEX, "views are nested more than {MAX_VIEW_DEPTH} deep");
        }
        let mut inner = Analyzer {
            depth: self.depth,
            blocks: self.blocks,
            open_views: [&self.open_views[..], &[oid]].concat(),
            ..Analyzer::new(&view.query, &*view.catalog, self.env, &[], self.marks_presence, self.inner_scales)
        };
        // A position would be one in the view's text, not in the client's.
        let plan = inner.inner_query(view.query.root()).map_err(veer_expr::Error::without_position)?;
        self.blocks = inner.blocks;
        self.lacks_presence |= inner.lacks_presence;
        self.shows_scales |= inner.shows_scales;
        self.notices.extend(inner.notices);
        let named = |(index, column): (usize, &Attribute)| {
            output(view.columns.get(index).map_or(column.name(), String::as_str), column.into())
        };
        Ok(plan.project(plan.columns().iter().enumerate().map(named).collect()))
    }

    /// For each column of `plan`, the stored column that it only repeats.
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
            sources.find_map(|source| self.origins.get(source).copied()).unwrap_or_default()
        };
        plan.columns().iter().map(origin).collect()
    }
}
