//! Carries a column of scales beside each column whose scale varies.

use veer_expr::functions::{ScaleRule, scale_rule};
use veer_expr::{Attribute, Expr, SqlType, functions, with_stack};

use super::expressions::{Tracked, is_present};
use super::{Tracker, scale_of};
use crate::Plan;
use crate::analyze::output;
use crate::plan::{
    Aggregate, AggregateCall, Barrier, Branch, Node, Output, SharedId, Window, WindowCall, WindowFunction, pass_through,
};

/// A sum of values with more digits might overflow where their average does not.
const MAX_AVERAGED_DIGITS: u8 = 28;

impl Tracker<'_> {
    /// A new column for the scale of `column`.
    fn scale_column(&mut self, column: &Attribute) -> Attribute {
        let scale = Attribute::new("scale", SqlType::Int4);
        self.scales.insert(column.clone(), scale.clone());
        scale
    }

    pub fn plan(&mut self, plan: &Plan) -> Option<Plan> {
        let mut node = plan.node().clone();
        if let Node::With { id, definition, body } = &mut node {
            definition.plan = with_stack(|| self.plan(&definition.plan))?;
            self.share(*id, definition);
            *body = with_stack(|| self.plan(body))?;
            return Some(node.into());
        }
        for input in node.inputs_mut() {
            *input = with_stack(|| self.plan(input))?;
        }
        match &mut node {
            Node::Project { outputs, .. } => self.project(outputs)?,
            Node::Aggregate(aggregate) => return self.aggregate(aggregate.clone()),
            Node::Window(window) => self.window(window)?,
            Node::Union { columns, branches } => self.union(columns, branches),
            Node::Barrier(Barrier { columns, definition, .. }) => {
                definition.plan = with_stack(|| self.plan(&definition.plan))?;
                self.union(columns, std::slice::from_mut(definition));
            }
            Node::SharedScan { id, columns, .. } => {
                for (position, column) in columns.clone() {
                    if let Some(&scale) = self.shared.get(id).and_then(|scales| scales.get(&position)) {
                        columns.push((scale, self.scale_column(&column)));
                    }
                }
            }
            Node::Values { .. } | Node::ProjectSet(_) => {
                for expr in node.expressions_mut() {
                    *expr = self.expr(expr).filter(|tracked| tracked.scale.is_none())?.value;
                }
            }
            _ => self.unmark(node.expressions_mut())?,
        }
        let plan = Plan::new(node);
        let mut scales = plan.columns().iter().filter_map(|column| self.scales.get(column));
        scales.all(|scale| plan.column_set().contains(scale)).then_some(plan)
    }

    /// For expressions that are only tested or compared.
    fn unmark<'e>(&self, exprs: impl IntoIterator<Item = &'e mut Expr>) -> Option<()> {
        for expr in exprs {
            *expr = self.expr(expr)?.value;
        }
        Some(())
    }

    fn share(&mut self, id: SharedId, definition: &mut Branch) {
        for (position, column) in definition.columns.clone().iter().enumerate() {
            if let Some(scale) = self.scales.get(column) {
                self.shared.entry(id).or_default().insert(position, definition.columns.len());
                definition.columns.push(scale.clone());
            }
        }
    }

    fn project(&mut self, outputs: &mut Vec<Output>) -> Option<()> {
        let mut added = Vec::new();
        for (column, expr) in outputs.iter_mut() {
            let Tracked { value, scale } = self.expr(expr)?;
            *expr = value;
            match (self.scales.get(column), scale) {
                (Some(passed), _) => added.push(pass_through(passed)),
                (None, Some(scale)) => added.push((self.scale_column(column), scale)),
                (None, None) => {}
            }
        }
        outputs.append(&mut added);
        Some(())
    }

    fn union(&mut self, columns: &mut Vec<Attribute>, branches: &mut [Branch]) {
        for (position, column) in columns.clone().iter().enumerate() {
            if !branches.iter().any(|branch| self.scales.contains_key(&branch.columns[position])) {
                continue;
            }
            for branch in branches.iter_mut() {
                let scale = self.scales.get(&branch.columns[position]).cloned().unwrap_or_else(|| {
                    let declared = output("scale", scale_of(column.ty()));
                    branch.plan = branch.plan.extend(vec![declared.clone()]);
                    declared.0
                });
                branch.columns.push(scale);
            }
            columns.push(self.scale_column(column));
        }
    }

    fn aggregate_call(&self, name: &str, arg: &Expr, filter: Expr) -> Option<AggregateCall> {
        let (function, args) = functions::aggregate(name, vec![arg.clone()], self.env).ok()?;
        Some(AggregateCall { filter, ..AggregateCall::new(function, args) })
    }

    /// The scale of the argument of an aggregate or window function, if it varies and the function would show that.
    fn argument_scale(&self, function: &str, args: &[Expr]) -> Option<Option<Expr>> {
        let mut scales: Vec<_> = args.iter().map(|arg| Some(self.expr(arg)?.scale)).collect::<Option<_>>()?;
        match scale_rule(function) {
            _ if scales.iter().all(Option::is_none) => Some(None),
            ScaleRule::Ignored => Some(None),
            ScaleRule::Widest | ScaleRule::OfMean => scales.pop(),
            _ => None,
        }
    }

    /// A sum has the widest scale of its terms.
    fn scale_of_sum(&self, term: &Expr, scale: &Expr, filter: &Expr) -> Option<AggregateCall> {
        let filter = Expr::and([filter.clone(), is_present(term)]);
        if filter.is_volatile() { None } else { self.aggregate_call("max", scale, filter) }
    }

    fn aggregate(&mut self, mut aggregate: Aggregate) -> Option<Plan> {
        let mut averages = Vec::new();
        let mut calls = Vec::new();
        for (column, mut call) in std::mem::take(&mut aggregate.calls) {
            let scale = self.argument_scale(&call.function.name, &call.args)?;
            self.unmark(call.expressions_mut())?;
            let Some(scale) = scale else {
                calls.push((column, call));
                continue;
            };
            let widest = self.scale_of_sum(&call.args[0], &scale, &call.filter).filter(|_| !call.distinct)?;
            if scale_rule(&call.function.name) == ScaleRule::Widest {
                calls.push((self.scale_column(&column), widest));
                calls.push((column, call));
                continue;
            }
            call.args[0].ty().decimal_shape().filter(|(digits, _)| *digits <= MAX_AVERAGED_DIGITS)?;
            let part = |name| self.aggregate_call(name, &call.args[0], call.filter.clone());
            let parts = [part("sum")?, widest, part("count")?].map(AggregateCall::named);
            let [sum, widest, count] = parts.each_ref().map(|(column, _)| Expr::from(column));
            averages.push((column, self.call("/", vec![self.exact(sum, widest)?, count])?));
            calls.extend(parts);
        }
        // A key may keep its input's column, and so replace a scale that a later key reads.
        let tracked: Vec<_> = aggregate.keys.iter().map(|(_, key)| self.expr(key)).collect::<Option<_>>()?;
        for ((column, key), Tracked { value, scale }) in aggregate.keys.iter_mut().zip(tracked) {
            *key = value;
            // As in PostgreSQL, any of a group's equal values stands for it.
            if let Some(scale) = scale {
                let least = self.aggregate_call("min", &scale, Expr::boolean(true))?;
                calls.push((self.scale_column(column), least));
            }
        }
        Some(Plan::new(Node::Aggregate(Aggregate { calls, ..aggregate })).extend(averages))
    }

    fn window(&mut self, window: &mut Window) -> Option<()> {
        self.unmark(window.partition.iter_mut().chain(window.order.iter_mut().map(|key| &mut key.expr)))?;
        let mut added = Vec::new();
        for (column, call) in &mut window.calls {
            let scale = self.argument_scale(call.function.name(), &call.args)?;
            self.unmark(call.expressions_mut())?;
            if let Some(scale) = scale {
                let widest = self.scale_of_sum(&call.args[0], &scale, &call.filter);
                let is_sum = scale_rule(call.function.name()) == ScaleRule::Widest;
                let AggregateCall { function, args, filter, .. } = widest.filter(|_| is_sum)?;
                let function = WindowFunction::Aggregate(function);
                added.push((self.scale_column(column), WindowCall { function, args, filter, ..call.clone() }));
            }
        }
        window.calls.append(&mut added);
        Some(())
    }
}
