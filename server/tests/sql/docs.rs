//! Keeps the plans and examples in the docs real.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use sqllogictest::harness::Failed;

use crate::answer::Answer;
use crate::plans;
use crate::support::{Server, sql_tests, veer};

const INTRODUCTION: &str = "\
# Rule reference

Every rule of the [optimizer](optimizer.md), in the order in which they first run. An example shows the logical plan
without the rule (`-`) and with it (`+`), and with no other rules than those that lead up to it. Each operator reads the
lines indented below it.

This page is generated from `sql-tests/plans`, which also has a query for each case in which a rule must not fire.
";

const EXAMPLE_FILES: &[(&str, &[&str])] = &[("orders/year=2024/month=1/part-0.parquet", &["region", "price"])];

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

/// Each `sql` block runs, over the tables of the tests and the few that the docs speak of.
pub fn sql_examples() -> Result<(), Failed> {
    let (lake, tables) = (tempfile::tempdir()?, sql_tests().join("queries/data"));
    for name in ["emp", "dept"] {
        std::fs::copy(tables.join(format!("{name}.parquet")), lake.path().join(format!("{name}.parquet")))?;
    }
    for &(file, columns) in EXAMPLE_FILES {
        let (path, values) = (lake.path().join(file), || Arc::new(Int32Array::from(vec![1, 2])) as ArrayRef);
        let batch = RecordBatch::try_from_iter(columns.iter().map(|column| (column, values())))?;
        std::fs::create_dir_all(path.parent().unwrap())?;
        let mut writer = ArrowWriter::try_new(std::fs::File::create(path)?, batch.schema(), None)?;
        writer.write(&batch)?;
        writer.close()?;
    }
    let (server, mut failures) =
        (Server::start(veer().args(["serve", "--writable", "--data"]).arg(lake.path())), Vec::new());
    let is_run_elsewhere = |name: &str| name.ends_with("rules.md") || name.ends_with("tutorial.md");
    for (name, path) in crate::files("../docs/*.md").into_iter().filter(|(name, _)| !is_run_elsewhere(name)) {
        for sql in blocks(&std::fs::read_to_string(path)?, "sql") {
            let error = Answer::to(sql, &mut server.connect()).error;
            failures.extend(error.map(|(state, message)| format!("{name}: {state} {message}\n{sql}")));
        }
    }
    crate::verdict(failures)
}

/// Each `rust` block of `CONTRIBUTING.md` stands in the file that was named last before it.
pub fn rust_examples() -> Result<(), Failed> {
    let root = sql_tests().join("..");
    let page = std::fs::read_to_string(root.join("CONTRIBUTING.md"))?;
    for code in blocks(&page, "rust") {
        let before = page.split(code).next().unwrap_or_default();
        let file = before.rsplit('`').find(|piece| piece.ends_with(".rs")).ok_or("a block names no file")?;
        assert!(std::fs::read_to_string(root.join(file))?.contains(code), "{file} lacks:\n{code}");
    }
    Ok(())
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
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
