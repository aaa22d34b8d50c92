use veer_expr::{Expr, SqlType, Value};

use crate::plan::{FrameBound, FrameExclusion, FrameUnits, Node, Plan, WindowCall, WindowFunction};

rule!(
    OptimizeWindowFunctions,
    Node(optimize_window_functions),
    "Turns `first_value` over a frame that starts with the partition into `nth_value(x, 1)`."
);

fn optimize_window_functions(plan: &Plan) -> Option<Plan> {
    let Node::Window(window) = plan.node() else {
        return None;
    };
    let position = window.calls.iter().position(|(_, call)| !window.order.is_empty() && qualifies(call))?;
    let mut window = window.clone();
    let call = &mut window.calls[position].1;
    call.function = WindowFunction::NthValue;
    call.args.push(Expr::literal(Value::Int(1), SqlType::Int4));
    Some(Node::Window(window).into())
}

fn qualifies(WindowCall { function, frame, .. }: &WindowCall) -> bool {
    *function == WindowFunction::FirstValue
        && frame.units == FrameUnits::Rows
        && frame.start == FrameBound::Unbounded
        && matches!(frame.end, FrameBound::CurrentRow | FrameBound::Unbounded)
        && frame.exclusion == FrameExclusion::NoOthers
}
