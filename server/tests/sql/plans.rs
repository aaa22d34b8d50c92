//! Runs a `.plan` file: queries with the plans that they should get.

use std::path::Path;

use sqllogictest::harness::Failed;

use crate::answer::Answer;
use crate::support::{Client, Server};

/// Without these, projections that only rename would keep most operators from being adjacent.
const TIDYING_RULES: [&str; 2] = ["ColumnPruning", "RemoveRedundantAliases"];

pub struct Case {
    /// Everything above the expected text, as written.
    head: String,
    kind: Kind,
    pub sql: String,
}

enum Kind {
    Rule(RuleTest),
    /// The physical operators. The answer must be that of the query without its hints.
    Operators,
    /// Whatever the server says.
    Output,
}

pub struct RuleTest {
    pub rule: String,
    pub fires: bool,
    /// The other rules that it takes to bring about the plan in question.
    helpers: Vec<String>,
}

pub fn run(path: &Path) -> Result<(), Failed> {
    let server = Server::with_tables();
    let (mut texts, mut failures) = (Vec::new(), Vec::new());
    for case in read(path)? {
        let mut fail = |fault: &str| failures.push(format!("{fault}\n    {}", case.sql));
        let lines = case.run(&mut server.connect(), &mut fail);
        texts.push(format!("{}\n----\n{}\n", case.head, lines.join("\n")));
    }
    failures.extend(crate::check_generated(path, &texts.join("\n")).err().and_then(|e| e.message().map(str::to_owned)));
    crate::verdict(failures)
}

/// Blank lines separate the cases. A new one needs no `----` and nothing below it.
pub fn read(path: &Path) -> Result<Vec<Case>, Failed> {
    let case = |text: &str| {
        let head = text.split("\n----").next().unwrap_or_default().trim();
        let mut lines = head.lines().skip_while(|line| line.starts_with('#'));
        let kind = lines.next().and_then(Kind::parse).ok_or_else(|| format!("malformed case:\n{head}"))?;
        Ok(Case { head: head.to_owned(), kind, sql: lines.collect::<Vec<_>>().join("\n") })
    };
    std::fs::read_to_string(path)?.trim().split("\n\n").map(case).collect()
}

impl Kind {
    fn parse(line: &str) -> Option<Kind> {
        let (test, helpers) = match line.split(' ').collect::<Vec<_>>()[..] {
            ["operators"] => return Some(Kind::Operators),
            ["output"] => return Some(Kind::Output),
            ["plan", test] => (test, Vec::new()),
            ["plan", test, with] => (test, with.strip_prefix("with=")?.split(',').map(str::to_owned).collect()),
            _ => return None,
        };
        let (verb, rule) = test.split_once('=').filter(|(verb, _)| ["fires", "holds"].contains(verb))?;
        Some(Kind::Rule(RuleTest { rule: rule.to_owned(), fires: verb == "fires", helpers }))
    }
}

impl Case {
    pub fn rule_test(&self) -> Option<&RuleTest> {
        if let Kind::Rule(test) = &self.kind { Some(test) } else { None }
    }

    /// Gives the text that belongs below the case.
    fn run(&self, client: &mut Client, fail: &mut dyn FnMut(&str)) -> Vec<String> {
        let sql = &self.sql;
        match &self.kind {
            Kind::Output => Answer::to(sql, client).lines(),
            Kind::Operators => {
                let (settings, query) = sql.rsplit_once(";\n").unwrap_or(("", sql));
                let plan = Answer::to(&format!("{settings}; EXPLAIN (COSTS OFF) {query}"), client).lines();
                let answers = [query, &query.replace("/*+", "/*")].map(|sql| Answer::to(sql, client).outcome());
                if answers[0].is_err() || answers[0] != answers[1] {
                    fail(&format!("with and without hints, the answers are {answers:?}"));
                }
                plan.into_iter().filter(|line| !line.trim_start().starts_with('·')).collect()
            }
            Kind::Rule(test) => {
                let mut answers = vec![Answer::to(sql, client).outcome()];
                let [_, plan] = [false, true].map(|on| {
                    let plan = test.plan(sql, on, client);
                    answers.push(Answer::to(sql, client).outcome());
                    plan
                });
                if answers.iter().any(|answer| answer.is_err() || *answer != answers[0]) {
                    fail(&format!("with all rules, without the rule and with it, the answers are {answers:?}"));
                }
                if test.is_traced(sql, client) != test.fires {
                    fail(&format!("{} {}", test.rule, if test.fires { "does not fire" } else { "fires" }));
                }
                plan
            }
        }
    }
}

impl RuleTest {
    /// The plan after the helpers alone, or after the rule too. The session keeps that choice of rules.
    pub fn plan(&self, sql: &str, with_rule: bool, client: &mut Client) -> Vec<String> {
        let helps = |rule: &str| TIDYING_RULES.contains(&rule) || self.helpers.iter().any(|helper| helper == rule);
        let mut disabled = veer_planner::rule_names();
        disabled.retain(|&rule| if rule == self.rule { !with_rule } else { !helps(rule) });
        let sql = format!("SET veer.disabled_rules = '{}'; EXPLAIN (LOGICAL) {sql}", disabled.join(","));
        Answer { notices: Vec::new(), ..Answer::to(&sql, client) }.lines()
    }

    pub fn is_traced(&self, sql: &str, client: &mut Client) -> bool {
        let heading = format!(": {} ==", self.rule);
        Answer::to(&format!("EXPLAIN (RULES) {sql}"), client).lines().iter().any(|line| line.ends_with(&heading))
    }
}
