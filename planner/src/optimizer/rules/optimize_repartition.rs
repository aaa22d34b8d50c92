use veer_expr::Expr;

use super::definition;
use crate::plan::{Node, Plan, Repartition};

rule!(
    OptimizeRepartition,
    Node(optimize_repartition),
    "Uses one partition where all keys are constant and no count is given."
);

fn optimize_repartition(plan: &Plan) -> Option<Plan> {
    let Node::Repartition(repartition @ Repartition { count: None, input, .. }) = plan.node() else {
        return None;
    };
    let is_constant = |key: &Expr| match (key.as_attribute(), input.node()) {
        (Some(column), Node::Project { outputs, .. }) => definition(column, outputs).is_some_and(Expr::is_constant),
        _ => key.is_constant(),
    };
    (!repartition.keys.is_empty() && repartition.key_exprs().all(is_constant))
        .then(|| Node::Repartition(Repartition { count: Some(1), ..repartition.clone() }).into())
}
