//! Tables of which a user may read only some columns, or only the rows that pass their policies.

use veer_expr::cast::Scales;
use veer_expr::{Attribute, Error, Expr, Result, bail, error};

use super::query::named_columns;
use super::scope::{Clause, Range};
use super::{Analyzer, output};
use crate::parse::ast::BodyKind;
use crate::plan::{Barrier, Node};
use crate::{Body, Found, Plan, Policy, Restriction};

impl Analyzer<'_> {
    /// `plan` has the relation's columns. Naming one that is not granted will fail the query.
    pub fn forbid_columns(&mut self, found: &Found, plan: &Plan) {
        let Some(Restriction { name, columns: Some(granted), .. }) = found.restriction.as_deref() else { return };
        let kind = if matches!(found.body, Body::View(_)) { "view" } else { "table" };
        let denied = error!(INSUFFICIENT_PRIVILEGE, "permission denied for {kind} {name}");
        for column in plan.columns().iter().filter(|column| !granted.contains(column.name())) {
            self.forbidden.insert(column.clone(), denied.clone());
        }
    }

    pub fn check_granted(&self, column: &Attribute) -> Result<()> {
        self.forbidden.get(column).cloned().map_or(Ok(()), Err)
    }

    /// The rows of `scan` that the reader may see, behind a barrier.
    pub fn apply_policies(&mut self, scan: Plan, found: &Found, alias: &str) -> Result<Plan> {
        let Some(restriction @ Restriction { name, policies: Some(policies), .. }) = found.restriction.as_deref()
        else {
            return Ok(scan);
        };
        if self.open_views.contains(&restriction.oid) {
            bail!(INVALID_OBJECT_DEFINITION, "infinite recursion detected in policy for relation \"{name}\"");
        }
        let range =
            Range { schema: Some(found.schema.clone()), ..Range::new(Some(name.clone()), named_columns(&scan)) };
        let (mut plan, mut permissive, mut conditions) = (scan.clone(), Vec::new(), Vec::new());
        for policy in policies {
            let (wider, condition) = self.policy_condition(policy, plan, &range, restriction.oid)?;
            if policy.is_permissive { &mut permissive } else { &mut conditions }.push(condition);
            plan = wider;
        }
        conditions.push(if permissive.is_empty() { Expr::boolean(false) } else { Expr::or(permissive) });
        let outputs = scan.columns().iter().map(|column| output(column.name(), column.into())).collect();
        let visible = plan.filter(Expr::and(conditions)).project(outputs);
        let barrier = Barrier::concealed(name, alias, visible);
        self.secured.extend(barrier.columns.iter().cloned());
        Ok(Node::Barrier(barrier).into())
    }

    /// Also gives `plan` with the subqueries that the condition reads.
    fn policy_condition(&mut self, policy: &Policy, plan: Plan, range: &Range, table: u32) -> Result<(Plan, Expr)> {
        let (view, env) = (&policy.view, policy.view.environment(self.env));
        let written = match view.query.root().body.get() {
            BodyKind::Select(select) => select.condition.as_ref(),
            _ => None,
        };
        let written = written.ok_or_else(|| Error::internal("a policy has no condition"))?;
        let mut inner = Analyzer {
            depth: self.depth,
            blocks: self.blocks,
            open_views: [&self.open_views[..], &[table]].concat(),
            capitalized: range.columns.iter().map(|(name, _)| name.clone()).collect(),
            ..Analyzer::new(&*view.catalog, &env, &[], self.marks_presence, self.inner_scales)
        };
        let analyzed = inner.in_block(Scales::Kept, |this| {
            this.level().inputs.extend(plan.columns().iter().cloned());
            this.level().ranges.push(Range { oid: Some(table), ..range.clone() });
            let condition =
                this.in_clause(Clause::Plain("policy expressions"), |this| this.condition(written, "POLICY"))?;
            Ok((this.attach(plan, [&condition])?, condition))
        });
        let (plan, condition) = analyzed.map_err(Error::without_position)?;
        self.absorb_findings(&inner);
        inner.check_lost_are_unused(&plan, range.name.as_deref().unwrap_or_default())?;
        Ok((plan, condition))
    }
}
