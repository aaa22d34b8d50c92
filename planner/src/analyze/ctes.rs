//! WITH queries. One that is read once, or is correlated, takes the place of its readers; any other is shared.

use foldhash::HashMap;
use veer_expr::cast::{Scales, common_type};
use veer_expr::{Attribute, Error, Result, SqlType, bail, error, next_id, with_stack};

use super::tail::Tail;
use super::traversal::not_recursive;
use super::{Analyzer, At, Relation, output};
use crate::Plan;
use crate::parse::ast::{self, BodyKind, SetOperation, SetOperator};
use crate::plan::{Branch, JoinKind, Node, Recursive, SharedId};

#[derive(Clone)]
pub struct Cte<'a> {
    syntax: &'a ast::Cte,
    id: SharedId,
    recursive: bool,
    /// How many blocks and WITH queries its definition can see.
    levels: usize,
    visible: usize,
    /// Orders it after the queries whose definitions were being analyzed when its own began to be.
    opened: u64,
    state: State,
}

#[derive(Clone)]
enum State {
    /// WITH RECURSIVE lets a query read a later one, so each is analyzed when it is first needed.
    Waiting,
    /// Its definition is being analyzed. Once past its anchor, it may read the last round's rows.
    Open { working: Option<(SharedId, Vec<Attribute>)> },
    /// `finished` orders it after the queries that it reads.
    Done { plan: Plan, finished: u64, taken: bool },
}

impl<'a> Analyzer<'a> {
    pub fn with_ctes(
        &mut self,
        with: Option<&'a ast::With>,
        body: impl FnOnce(&mut Self) -> Result<Relation>,
    ) -> Result<Relation> {
        let Some(with) = with else { return body(self) };
        let first = self.ctes.len();
        let count = with.queries.len();
        for syntax in &with.queries {
            let name = &syntax.name;
            if self.ctes[first..].iter().any(|cte| cte.name() == name.value) {
                return Err(error!(DUPLICATE_ALIAS, "WITH query name \"{}\" specified more than once", name.value)
                    .at(name.span.start));
            }
            let visible = if with.recursive { first + count } else { self.ctes.len() };
            let levels = self.levels.len();
            self.ctes.push(Cte {
                syntax,
                id: next_id(),
                recursive: with.recursive,
                levels,
                visible,
                opened: 0,
                state: State::Waiting,
            });
        }
        (first..self.ctes.len()).try_for_each(|index| self.complete(index))?;
        let relation = body(self)?;
        Ok(Relation { plan: place(self.ctes.split_off(first), relation.plan), ..relation })
    }

    /// A plan that reads the WITH query of this name, if there is one.
    pub fn read_cte(&mut self, name: &str) -> Result<Option<Plan>> {
        let Some(index) = self.ctes.iter().rposition(|cte| cte.name() == name) else { return Ok(None) };
        self.complete(index)?;
        if self.is_read_from_sibling(index) {
            return Err(Error::unsupported("mutual recursion between WITH items"));
        }
        let plan = self.read_completed(index)?;
        if let State::Done { plan: definition, .. } = &self.ctes[index].state {
            self.note_structures(plan.columns(), &definition.clone());
        }
        Ok(Some(plan))
    }

    /// Whether another query of its WITH, which its own definition reads, is being analyzed.
    fn is_read_from_sibling(&self, index: usize) -> bool {
        let (read, is_open) = (&self.ctes[index], |cte: &Cte| matches!(cte.state, State::Open { .. }));
        if !read.recursive || !is_open(read) {
            return false;
        }
        let innermost = self.ctes.iter().enumerate().filter(|(_, cte)| is_open(cte)).max_by_key(|(_, cte)| cte.opened);
        innermost.is_some_and(|(other, _)| other != index && other < read.visible)
    }

    /// `plan` with the WITH queries that it reads, so that it can run alone.
    pub fn with_own_ctes(&self, plan: Plan) -> Plan {
        place(self.ctes.clone(), plan)
    }

    fn read_completed(&mut self, index: usize) -> Result<Plan> {
        let cte = &mut self.ctes[index];
        let name = cte.syntax.name.value.as_str();
        let scan = |id, columns: &[Attribute]| {
            Plan::new(Node::SharedScan {
                id,
                name: name.into(),
                columns: columns.iter().map(Attribute::fresh).enumerate().collect(),
            })
        };
        Ok(match &mut cte.state {
            State::Done { plan, .. } if plan.outer_references().is_empty() => scan(cte.id, plan.columns()),
            State::Done { plan, taken: taken @ false, .. } => {
                *taken = true;
                plan.clone()
            }
            // A column is made by one node, so each further reader needs a copy of its own.
            State::Done { .. } => {
                let done = std::mem::replace(&mut cte.state, State::Waiting);
                let copy = self.define(index)?;
                self.ctes[index].state = done;
                copy
            }
            State::Open { working: Some((id, columns)) } => scan(*id, columns),
            _ => {
                return Err(error!(INVALID_RECURSION, "recursive reference to query \"{name}\" is not allowed here")
                    .with_hint("A recursive query has the form non-recursive-term UNION [ALL] recursive-term."));
            }
        })
    }

    pub fn cte_names(&self) -> impl Iterator<Item = &str> {
        self.ctes.iter().map(Cte::name)
    }

    fn complete(&mut self, index: usize) -> Result<()> {
        if matches!(self.ctes[index].state, State::Waiting) {
            let plan = self.define(index)?;
            self.ctes[index].state = State::Done { plan, finished: next_id(), taken: false };
        }
        Ok(())
    }

    /// Analyzes a definition, seeing only what can be seen from where it is written.
    fn define(&mut self, index: usize) -> Result<Plan> {
        (self.ctes[index].state, self.ctes[index].opened) = (State::Open { working: None }, next_id());
        let Cte { syntax, recursive, levels, visible, .. } = self.ctes[index];
        let (levels, ctes) = (self.levels.split_off(levels), self.ctes.split_off(visible));
        let plan = match syntax.query.body.get() {
            BodyKind::SetOperation(union) if recursive && union.operator == SetOperator::Union && !union.by_name => {
                let union = |this: &mut Self| this.recursive_union(index, union).map(Relation::from);
                self.with_ctes(syntax.query.with.as_ref(), union).map(|relation| relation.plan)
            }
            _ if !syntax.traversals.is_empty() => not_recursive(),
            _ => self.inner_query(&syntax.query),
        };
        self.levels.extend(levels);
        self.ctes.extend(ctes);
        let plan = plan?;
        let names = column_names(syntax, &plan)?;
        Ok(plan
            .project(names.into_iter().zip(plan.columns()).map(|(name, column)| output(name, column.into())).collect()))
    }

    fn recursive_union(&mut self, index: usize, union: &'a SetOperation) -> Result<Plan> {
        let SetOperation { left, right, all, .. } = union;
        let Cte { syntax, .. } = self.ctes[index];
        let (name, at) = (&syntax.name.value, syntax.name.span.start);
        let anchor = self.body(left, Tail::default(), self.inner_scales)?;
        // Later rounds aren't bound by the anchor's length, precision or scale.
        let column = |(name, column): (&str, &Attribute)| {
            Attribute::collated(name, column.ty().unmodified(), column.collation())
        };
        let columns: Vec<_> =
            column_names(syntax, &anchor.plan)?.into_iter().zip(anchor.plan.columns()).map(column).collect();
        let id = next_id();
        self.ctes[index].state = State::Open { working: Some((id, columns.clone())) };
        let step = self.body(right, Tail::default(), self.inner_scales)?;
        match count_reads(&step.plan, id, name).at(at)? {
            0 if !syntax.traversals.is_empty() => return not_recursive(),
            0 => {
                return self
                    .body(&syntax.query.body, Tail::of(&syntax.query), self.inner_scales)
                    .map(|relation| relation.plan);
            }
            1 => {}
            _ => {
                return Err(error!(
                    INVALID_RECURSION,
                    "recursive reference to query \"{name}\" must not appear more than once"
                )
                .at(at));
            }
        }
        if !Tail::of(&syntax.query).is_empty() {
            return Err(Error::unsupported("ORDER BY, LIMIT or OFFSET in a recursive query").at(at));
        }
        if step.plan.columns().len() != columns.len() {
            return Err(error!(SYNTAX_ERROR, "each UNION query must have the same number of columns").at(at));
        }
        let types: Vec<SqlType> = columns.iter().map(|column| column.ty().clone()).collect();
        for (number, (own, later)) in types.iter().zip(step.expressions()).enumerate() {
            let overall = common_type([own, later.ty()], "UNION", Scales::Kept).at(at)?;
            if overall != *own {
                let problem =
                    format!("column {} has type {own} in non-recursive term but type {overall} overall", number + 1);
                return Err(error!(DATATYPE_MISMATCH, "recursive query \"{name}\" {problem}")
                    .with_hint("Cast the output of the non-recursive term to the correct type.")
                    .at(at));
            }
        }
        let (anchor, step) = (self.converted(&anchor, &types)?.into(), self.converted(&step, &types)?.into());
        let recursive = Recursive { id, columns, anchor, step, distinct: !all };
        Ok(Node::Recursive(
            syntax.traversals.iter().try_fold(recursive, |recursive, clause| self.traversed(recursive, clause))?,
        )
        .into())
    }
}

impl Cte<'_> {
    fn name(&self) -> &str {
        &self.syntax.name.value
    }
}

fn column_names<'n>(syntax: &'n ast::Cte, plan: &'n Plan) -> Result<Vec<&'n str>> {
    let ast::Cte { name, columns: aliases, .. } = syntax;
    let (available, given) = (plan.columns().len(), aliases.len());
    if given > available {
        let problem = format!("has {available} columns available but {given} columns specified");
        return Err(error!(INVALID_COLUMN_REFERENCE, "WITH query \"{}\" {problem}", name.value).at(name.span.start));
    }
    Ok(aliases
        .iter()
        .map(|alias| alias.value.as_str())
        .chain(plan.columns()[given..].iter().map(Attribute::name))
        .collect())
}

/// Counts the reads of a recursive query's last round. Refuses one where more rows in could mean fewer out.
fn count_reads(plan: &Plan, id: SharedId, name: &str) -> Result<usize> {
    let reads = plan
        .inputs()
        .into_iter()
        .map(|input| with_stack(|| count_reads(input, id, name)))
        .collect::<Result<Vec<_>>>()?;
    let place = match (plan.node(), &reads[..]) {
        (Node::SharedScan { id: read, .. }, _) => return Ok((*read == id).into()),
        (Node::Aggregate(aggregate), [(1..)]) if !aggregate.calls.is_empty() => "an aggregate",
        (Node::Join(join), [_, (1..)]) if matches!(join.kind, JoinKind::Mark { .. } | JoinKind::Anti) => {
            "a subquery or EXCEPT"
        }
        (Node::Join(join), [_, (1..)]) if join.kind == JoinKind::Left => "an outer join",
        (Node::Join(join), [(1..), _] | [_, (1..)]) if join.kind == JoinKind::Full => "an outer join",
        _ => return Ok(reads.iter().sum()),
    };
    bail!(INVALID_RECURSION, "recursive reference to query \"{name}\" must not appear within {place}")
}

/// Inlines or shares the queries of one WITH, and drops those that nothing reads.
fn place(ctes: Vec<Cte>, body: Plan) -> Plan {
    let done = |cte: Cte| match cte.state {
        State::Done { plan, finished, .. } => Some((finished, cte.id, plan, cte.syntax.materialized)),
        _ => None,
    };
    let mut definitions: Vec<_> = ctes.into_iter().filter_map(done).collect();
    definitions.sort_by_key(|(finished, ..)| *finished);
    let count = |plan: &Plan, readers: &mut HashMap<SharedId, usize>| {
        plan.walk(&mut |plan| {
            if let Node::SharedScan { id, .. } = plan.node() {
                *readers.entry(*id).or_default() += 1;
            }
        });
    };
    let mut readers = HashMap::default();
    count(&body, &mut readers);
    for (_, id, plan, _) in definitions.iter().rev() {
        if readers.contains_key(id) {
            count(plan, &mut readers);
        }
    }
    let inline = |plan: Plan, inlined: &HashMap<SharedId, Plan>| {
        let mut replace = |plan: &Plan| {
            let Node::SharedScan { id, columns, .. } = plan.node() else { return None };
            let definition = inlined.get(id)?;
            Some(
                definition.project(
                    columns
                        .iter()
                        .map(|(index, column)| (column.clone(), (&definition.columns()[*index]).into()))
                        .collect(),
                ),
            )
        };
        plan.rewrite_up(&mut replace).unwrap_or(plan)
    };
    let (mut inlined, mut shared) = (HashMap::default(), Vec::new());
    for (_, id, plan, materialized) in definitions {
        let Some(&readers) = readers.get(&id) else { continue };
        let plan = inline(plan, &inlined);
        // Even a single reader may run many times, within a correlated subquery or a recursion.
        if readers > 1 || materialized || plan.is_volatile() {
            shared.push((id, Branch::from(plan)));
        } else {
            inlined.insert(id, plan);
        }
    }
    shared
        .into_iter()
        .rfold(inline(body, &inlined), |body, (id, definition)| Node::With { id, definition, body }.into())
}
