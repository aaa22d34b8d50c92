//! Keeps the plans in the docs real.

use std::fmt::Write;

use sqllogictest::harness::Failed;

use crate::answer::Answer;
use crate::plans;
use crate::support::{Server, sql_tests};

const INTRODUCTION: &str = "\
# Rule reference

Every rule of the [optimizer](optimizer.md), in the order in which they first run. An example shows the logical plan
without the rule (`-`) and with it (`+`), and with no other rules than those that lead up to it. Each operator reads the
lines indented below it.

This page is generated from `sql-tests/plans`, which also has a query for each case in which a rule must not fire.
";

/// Each `text` block of `docs/optimizer.md` is a statement, a blank line and what the server says to it.
pub fn explain_examples() -> Result<(), Failed> {
    const OPENING: &str = "```text\n";
    let (path, server) = (sql_tests().join("../docs/optimizer.md"), Server::with_tables());
    let mut pieces: Vec<_> = std::fs::read_to_string(&path)?.split(OPENING).map(str::to_owned).collect();
    for piece in &mut pieces[1..] {
        let (example, rest) = piece.split_once("```").ok_or("a block has no end")?;
        let sql = example.lines().next().unwrap_or_default();
        let output = Answer::to(sql, &mut server.connect()).lines().join("\n").replace("(empty)", "");
        *piece = format!("{sql}\n\n{output}\n```{rest}");
    }
    crate::check_generated(&path, &pieces.join(OPENING))
}

/// `docs/rules.md` shows the first plan test of each rule. No rule may lack tests.
pub fn rule_reference() -> Result<(), Failed> {
    let files = crate::files("plans/*.plan").into_iter().map(|(_, path)| plans::read(&path));
    let cases: Vec<_> = files.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
    let server = Server::with_tables();
    let (mut page, mut failures) = (INTRODUCTION.to_owned(), Vec::new());
    for (batch, rule) in veer_planner::optimizer::rules() {
        let tests = cases.iter().filter_map(|case| Some((&case.sql, case.rule_test()?)));
        let find = |fires| tests.clone().find(|(_, test)| test.rule == rule.name && test.fires == fires);
        let (Some((sql, test)), Some(_)) = (find(true), find(false)) else {
            failures.push(format!("{} needs a plan test in which it fires, and one in which it holds", rule.name));
            continue;
        };
        let client = &mut server.connect();
        if !test.is_traced(sql, client) {
            failures.push(format!("{} does not fire on its first test when all rules are on", rule.name));
        }
        let [mut before, after] = [false, true].map(|on| test.plan(sql, on, client));
        if rule.required {
            let trace = Answer::to(&format!("EXPLAIN (RULES) {sql}"), client).lines();
            before = trace.into_iter().skip(1).take_while(|line| line != "(empty)").collect();
        }
        let note = if rule.required { " It cannot be disabled." } else { "" };
        write!(page, "\n## {}\n\n{} Batch: {}.{note}\n\n", rule.name, rule.description, batch.name)?;
        write!(page, "```sql\n{sql}\n```\n\n```diff\n{}```\n", diff(&before, &after))?;
    }
    crate::verdict(failures)?;
    crate::check_generated(&sql_tests().join("../docs/rules.md"), &page)
}

fn diff(before: &[String], after: &[String]) -> String {
    let operations = similar::capture_diff_slices(similar::Algorithm::Myers, before, after);
    let changes = operations.iter().flat_map(|operation| operation.iter_changes(before, after));
    changes.map(|change| format!("{} {}\n", change.tag(), change.value())).collect()
}
