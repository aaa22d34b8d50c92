//! Settings that must not change an answer.

use super::Choices;

/// The first value of each is its default.
const SETTINGS: [(&str, &[&str]); 12] = [
    ("veer.adaptive", &["on", "on", "off"]),
    ("veer.broadcast_threshold", &["", "-1", "150"]),
    ("veer.prefer_sort_merge", &["off", "on"]),
    ("veer.shuffle_partitions", &["", "1", "5"]),
    ("veer.partition_size", &["", "4000", "200"]),
    ("veer.coalesce_partitions", &["on", "off"]),
    ("veer.skew_factor", &["", "1"]),
    ("veer.skew_threshold", &["", "20"]),
    ("veer.dynamic_pruning", &["on", "on", "off"]),
    ("veer.replan_threshold", &["", "0"]),
    ("veer.work_memory", &["", "", "20000", "300"]),
    ("veer.cache", &["on", "off"]),
];

/// Statements that choose them for the rest of a transaction.
pub fn random_settings(choices: &mut Choices) -> Vec<String> {
    let mut chosen = Vec::new();
    for (name, values) in SETTINGS {
        let value = choices.pick(values);
        chosen.extend((value != values[0]).then(|| format!("SET LOCAL {name} = '{value}';")));
    }
    if choices.chance(60) {
        let some = Vec::from_iter(veer_planner::rule_names().into_iter().filter(|_| choices.chance(25)));
        chosen.push(without_rules(&some));
    }
    chosen
}

pub fn without_rules(rules: &[&str]) -> String {
    format!("SET LOCAL veer.disabled_rules = '{}';", rules.join(","))
}
