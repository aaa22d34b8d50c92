//! GROUP BY and grouping sets, and restating the later clauses over the groups.

use foldhash::{HashMap, HashSet};
use std::sync::Arc;
use veer_expr::cast::comparison_key;

use veer_expr::{
    Attribute, AttributeSet, Comparison, Expr, KeyKind, Result, SqlType, TableShape, Value, bail, error, with_stack,
};

use super::deferred::Deferred;
use super::scales::mark;
use super::scope::visible_columns;
use super::select::Item;
use super::{Analyzer, At, output};
use crate::Plan;
use crate::parse::ast::{self, ExprKind, GroupBy, GroupingElement};
use crate::plan::{Aggregate, GroupingSets, Node, Output, pass_through};

const MAX_SETS: usize = 4096;
const MAX_CUBE_ITEMS: usize = 12;

/// Each set lists positions among the keys.
type Sets = Vec<Vec<usize>>;

#[derive(Default)]
pub struct Grouping {
    keys: Vec<Expr>,
    /// Empty where there is just the one set of all keys.
    sets: Sets,
}

impl Grouping {
    pub fn by(keys: Vec<Expr>) -> Grouping {
        Grouping { keys, sets: Vec::new() }
    }
}

impl<'a> Analyzer<'a> {
    /// Two result columns that grouping sets name are two keys, even if they have one value. A column of `from` hides one of its name.
    pub fn tell_keys_apart(&mut self, clause: &GroupBy, items: &mut [Item]) {
        let from = &self.level().ranges;
        let (mut elements, mut written) = (Vec::from_iter(&clause.elements), Vec::new());
        while let Some(element) = elements.pop() {
            match element.get() {
                GroupingElement::Empty => {}
                GroupingElement::Keys(key) => written.push(key),
                GroupingElement::Rollup(keys) | GroupingElement::Cube(keys) => written.extend(keys),
                GroupingElement::Sets(inner) => elements.extend(inner),
            }
        }
        let mut named = std::collections::BTreeSet::new();
        while let Some(key) = written.pop() {
            match key.get() {
                ExprKind::Row { fields, has_keyword: false } => written.extend(fields),
                ExprKind::Column(name) if let [name] = &name[..] => {
                    let input = visible_columns(from).find(|(own, _)| *own == name.value).map(|(_, column)| column);
                    let is_named = |item: &Item| match input {
                        Some(_) => item.expr.as_attribute() == input,
                        None => item.name == name.value,
                    };
                    named.extend(items.iter().position(is_named))
                }
                ExprKind::Literal(ast::Literal::Number(digits)) => {
                    named.extend(digits.parse::<usize>().ok().and_then(|number| number.checked_sub(1)))
                }
                _ => {}
            }
        }
        let mut seen = HashSet::default();
        for (position, item) in items.iter_mut().enumerate().filter(|(position, _)| named.contains(position)) {
            if !seen.insert(item.expr.clone()) && *item.expr.ty() != SqlType::Unknown {
                item.expr = mark(&format!("column_{}", position + 1), vec![item.expr.clone()]);
            }
        }
    }

    pub fn group_by(&mut self, clause: Option<&'a GroupBy>, items: &[Item]) -> Result<Option<Grouping>> {
        let Some(GroupBy { distinct, elements }) = clause else { return Ok(None) };
        if elements.is_empty() {
            return self.group_by_all(items);
        }
        let mut keys = Vec::new();
        let mut sets = vec![Vec::new()];
        for element in elements {
            let choices = self.grouping_element(element, items, &mut keys)?;
            check_count(sets.len() * choices.len()).at(element.span.start)?;
            sets = sets.iter().flat_map(|set| choices.iter().map(move |choice| [&set[..], choice].concat())).collect();
        }
        for set in &mut sets {
            set.sort_unstable();
            set.dedup();
        }
        if *distinct {
            let mut seen = HashSet::default();
            sets.retain(|set| seen.insert(set.clone()));
        }
        if sets.len() == 1 {
            sets.clear();
        }
        Ok(Some(Grouping { keys, sets }))
    }

    /// The keys are the result columns that read FROM, but no aggregate or window.
    fn group_by_all(&mut self, items: &[Item]) -> Result<Option<Grouping>> {
        let (depth, mut keys) = (self.levels.len() - 1, Vec::new());
        for Item { expr, .. } in items {
            let reached = self.reach([expr]);
            let has_window =
                reached.iter().any(|column| matches!(self.deferred.get(column), Some(Deferred::Window { .. })));
            let is_plain = !has_window && !self.holds_aggregate(&reached, depth);
            if is_plain && !reached.is_disjoint(&self.levels[depth].inputs) && !keys.contains(expr) {
                comparison_key(expr.clone(), self.env)?;
                keys.push(expr.clone());
            }
        }
        Ok((!keys.is_empty()).then(|| Grouping::by(keys)))
    }

    fn grouping_element(
        &mut self,
        element: &'a ast::Node<GroupingElement>,
        items: &[Item],
        keys: &mut Vec<Expr>,
    ) -> Result<Sets> {
        let parts = match element.get() {
            GroupingElement::Empty => return Ok(vec![Vec::new()]),
            GroupingElement::Keys(written) => return Ok(vec![self.grouping_keys(written, items, keys)?]),
            GroupingElement::Sets(elements) => {
                let mut sets = Vec::new();
                for element in elements {
                    sets.extend(self.descend(|this| this.grouping_element(element, items, keys))?);
                    check_count(sets.len())?;
                }
                return Ok(sets);
            }
            GroupingElement::Rollup(parts) | GroupingElement::Cube(parts) => parts,
        };
        let is_cube = matches!(element.get(), GroupingElement::Cube(_));
        if is_cube && parts.len() > MAX_CUBE_ITEMS {
            return Err(error!(TOO_MANY_COLUMNS, "CUBE is limited to {MAX_CUBE_ITEMS} elements").at(element.span.start));
        }
        check_count(parts.len())?;
        let parts = parts.iter().map(|part| self.grouping_keys(part, items, keys)).collect::<Result<Sets>>()?;
        let subset = |omitted: usize| {
            let kept = parts.iter().rev().enumerate().filter(|(bit, _)| omitted >> bit & 1 == 0);
            kept.flat_map(|(_, part)| part).copied().collect()
        };
        Ok(match is_cube {
            true => (0..1 << parts.len()).map(subset).collect(),
            false => (0..=parts.len()).rev().map(|length| parts[..length].concat()).collect(),
        })
    }

    /// One key, or a list of them in parentheses.
    fn grouping_keys(&mut self, written: &'a ast::Expr, items: &[Item], keys: &mut Vec<Expr>) -> Result<Vec<usize>> {
        if let ExprKind::Row { fields: parts, has_keyword: false } = written.get() {
            let parts = parts.iter().map(|part| self.descend(|this| this.grouping_keys(part, items, keys)));
            return Ok(parts.collect::<Result<Sets>>()?.concat());
        }
        let key = self.item_or_expr(written, items, "GROUP BY")?;
        let reached = self.reach([&key]);
        if self.holds_aggregate(&reached, self.levels.len() - 1) {
            return Err(
                error!(GROUPING_ERROR, "aggregate functions are not allowed in GROUP BY").at(written.position())
            );
        }
        if reached.iter().any(|column| matches!(self.deferred.get(column), Some(Deferred::Window { .. }))) {
            return Err(error!(WINDOWING_ERROR, "window functions are not allowed in GROUP BY").at(written.position()));
        }
        comparison_key(key.clone(), self.env).at(written.position())?;
        Ok(vec![keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            keys.push(key);
            keys.len() - 1
        })])
    }

    /// Groups `plan`, and restates `later` over the result.
    pub fn aggregate<'e>(
        &mut self,
        plan: Plan,
        grouping: Grouping,
        later: impl Iterator<Item = &'e mut Expr>,
    ) -> Result<Plan> {
        let later = Vec::from_iter(later);
        let Grouping { keys: written, sets } = self.with_dependent_columns(grouping, later.iter().map(|it| &**it));
        let level = self.level();
        let (calls, groupings) = (std::mem::take(&mut level.aggregates), std::mem::take(&mut level.groupings));
        let mut ungrouped = self.reach(written.iter().chain(calls.iter().flat_map(|(_, call)| call.expressions())));
        ungrouped.retain(|column| self.deferred.contains_key(column));
        let input = self.attach_columns(plan, ungrouped)?;

        let key = |key: &Expr| match key.as_attribute() {
            Some(column) if sets.is_empty() && input.column_set().contains(column) => Ok(pass_through(column)),
            column => Ok(output(column.map_or("key", Attribute::name), self.typed(key.clone())?)),
        };
        let keys = written.iter().map(key).collect::<Result<Vec<Output>>>()?;
        let number = Attribute::new("grouping_set", SqlType::Int4);
        let grouping_column = |(column, args, at): (Attribute, Vec<Expr>, Option<usize>)| {
            let positions =
                args.iter().map(|arg| written.iter().position(|key| key == arg)).collect::<Option<Vec<_>>>();
            let message = "arguments to GROUPING must be grouping expressions of the associated query level";
            Ok((
                column,
                grouping_value(&positions.ok_or_else(|| error!(GROUPING_ERROR, "{message}").at(at))?, &sets, &number),
            ))
        };
        let groupings = groupings.into_iter().map(grouping_column).collect::<Result<Vec<_>>>()?;

        let mut groups = Groups {
            keys: written.into_iter().zip(keys.iter().map(|(column, _)| column.clone())).collect(),
            written_terms: std::mem::take(&mut self.level().written_terms),
            ungrouped: input.column_set().clone(),
            restated: AttributeSet::new(),
        };
        // A direct argument is bound as other arguments are, so it may differ in form from the key that it repeats.
        let (direct, in_keys) = (std::mem::take(&mut self.level().direct_arguments), self.reach(groups.keys.keys()));
        for column in direct.iter().flat_map(Expr::attributes).filter(|column| !in_keys.contains(*column)) {
            self.over_groups(&column.into(), &mut groups)?;
        }
        for expr in later {
            // A constant is a key only as a whole item: in `GROUP BY ROLLUP (1 + 1)`, not every 2 is the key.
            *expr = groups.keys.get(expr).map(Expr::from).map_or_else(|| self.over_groups(expr, &mut groups), Ok)?;
        }
        let grouping_sets = (!sets.is_empty()).then_some(GroupingSets { sets, number });
        Ok(Plan::new(Node::Aggregate(Aggregate { keys, grouping_sets, calls, input })).extend(groupings))
    }

    /// A table's primary key decides its other columns, which so need not be named.
    fn with_dependent_columns<'e>(
        &mut self,
        mut grouping: Grouping,
        later: impl Iterator<Item = &'e Expr>,
    ) -> Grouping {
        let in_all = |(position, _): &(usize, &Expr)| grouping.sets.iter().all(|set| set.contains(position));
        let always = grouping.keys.iter().enumerate().filter(in_all).filter_map(|(_, key)| key.as_attribute().cloned());
        let (always, reached) = (Vec::from_iter(always), self.reach(later));
        for input in self.inputs.iter().filter(|input| input.columns.iter().any(|column| always.contains(column))) {
            let is_missing =
                |column: &&Attribute| reached.contains(*column) && !grouping.keys.contains(&(*column).into());
            let missing = Vec::from_iter(input.columns.iter().filter(is_missing).map(Expr::from));
            let is_grouped = |name: &String| input.columns.iter().any(|it| it.name() == name && always.contains(it));
            let has_grouped_key = |shape: Arc<TableShape>| {
                let mut primary = shape.keys.iter().filter(|key| key.kind == KeyKind::Primary);
                primary.any(|key| key.columns.iter().all(|&column| is_grouped(&shape.columns[column].name)))
            };
            if !missing.is_empty() && self.catalog.shape(&input.schema, &input.name).is_some_and(has_grouped_key) {
                let added = grouping.keys.len()..grouping.keys.len() + missing.len();
                grouping.sets.iter_mut().for_each(|set| set.extend(added.clone()));
                grouping.keys.extend(missing);
                // A subquery has no key.
                let of_table = self.mentions.iter_mut().filter(|it| it.schema == input.schema && it.name == input.name);
                of_table.for_each(|mention| mention.known_columns = None);
            }
        }
        grouping
    }

    fn over_groups(&mut self, expr: &Expr, groups: &mut Groups) -> Result<Expr> {
        let mut others = Vec::new();
        let restated = groups.with_keys(expr, &mut others);
        for column in others {
            if groups.ungrouped.contains(&column) {
                let (name, at) = self.mention_of(&column);
                let message = "must appear in the GROUP BY clause or be used in an aggregate function";
                return Err(error!(GROUPING_ERROR, "column \"{name}\" {message}").at(at));
            }
            self.descend(|this| this.deferred_over_groups(&column, groups))?;
        }
        Ok(restated)
    }

    fn deferred_over_groups(&mut self, column: &Attribute, groups: &mut Groups) -> Result<()> {
        let Some(mut deferred) = self.deferred.get(column).filter(|_| groups.restated.insert(column.clone())).cloned()
        else {
            return Ok(());
        };
        for expr in deferred.expressions_mut() {
            *expr = self.over_groups(expr, groups)?;
        }
        match &mut deferred {
            Deferred::Sibling(first) => self.deferred_over_groups(first, groups)?,
            Deferred::Join { right, .. } => *right = self.subquery_over_groups(right, groups)?,
            _ => {}
        }
        self.deferred.insert(column.clone(), deferred);
        Ok(())
    }

    fn subquery_over_groups(&mut self, subquery: &Plan, groups: &mut Groups) -> Result<Plan> {
        // The arguments of a user's function are computed before its query.
        for column in subquery.outer_references().iter() {
            if matches!(self.deferred.get(column), Some(Deferred::Computed(_))) {
                self.deferred_over_groups(column, groups)?;
            }
        }
        let mut renamed = HashMap::default();
        for column in subquery.outer_references().intersection(&groups.ungrouped) {
            let Some(key) = groups.keys.get(&column.into()) else {
                let (name, at) = self.mention_of(column);
                return Err(error!(GROUPING_ERROR, "subquery uses ungrouped column \"{name}\" from outer query").at(at));
            };
            renamed.extend((key != column).then(|| (column.clone(), Expr::from(key))));
        }
        let mut rename =
            |plan: &Plan| plan.map_expressions(|expr| Some(expr.substitute(|column| renamed.get(column).cloned())));
        Ok((!renamed.is_empty())
            .then(|| subquery.rewrite_up(&mut rename))
            .flatten()
            .unwrap_or_else(|| subquery.clone()))
    }

    fn mention_of(&mut self, column: &Attribute) -> (String, Option<usize>) {
        self.level().mentions.get(column).cloned().unwrap_or_else(|| (column.name().to_owned(), None))
    }
}

struct Groups {
    /// The column that holds each key.
    keys: HashMap<Expr, Attribute>,
    written_terms: HashMap<Expr, Vec<Expr>>,
    ungrouped: AttributeSet,
    /// The deferred columns that have been dealt with.
    restated: AttributeSet,
}

impl Groups {
    /// Replaces each key by its column, and collects the columns that lie outside any key.
    fn with_keys(&self, expr: &Expr, others: &mut Vec<Attribute>) -> Expr {
        expr.replace(&mut |part| {
            if let Some(key) = self.keys.get(part).filter(|_| !part.is_constant()) {
                return Some(key.into());
            }
            others.extend(part.as_attribute().cloned());
            let terms = self.written_terms.get(part)?;
            Some(part.with_args(terms.iter().map(|term| with_stack(|| self.with_keys(term, others))).collect()))
        })
    }
}

fn check_count(sets: usize) -> Result<()> {
    if sets > MAX_SETS {
        bail!(STATEMENT_TOO_COMPLEX, "too many grouping sets present (maximum {MAX_SETS})");
    }
    Ok(())
}

/// `grouping()` of the keys at `positions`: a bit for each that the row's set lacks.
fn grouping_value(positions: &[usize], sets: &Sets, number: &Attribute) -> Expr {
    let int4 = |value: i32| Expr::literal(Value::int(value), SqlType::Int4);
    let mut by_mask = std::collections::BTreeMap::<i32, Vec<Value>>::new();
    for (index, set) in sets.iter().enumerate() {
        let mask = positions.iter().fold(0, |mask, key| mask << 1 | i32::from(!set.contains(key)));
        by_mask.entry(mask).or_default().push(Value::int(index as i32));
    }
    let otherwise = int4(by_mask.pop_first().map_or(0, |(mask, _)| mask));
    let arm = |(mask, numbers): (i32, Vec<Value>)| match &numbers[..] {
        [only] => (Expr::from(number).compare(Comparison::Eq, Expr::literal(only.clone(), SqlType::Int4)), int4(mask)),
        _ => (Expr::from(number).in_list(numbers), int4(mask)),
    };
    if by_mask.is_empty() { otherwise } else { Expr::case(by_mask.into_iter().map(arm), otherwise) }
}
