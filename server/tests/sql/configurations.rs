//! The ways in which every case is run. None of them may change an answer.

use std::path::Path;

use crate::support::{Client, Server, veer};

pub struct Configuration {
    /// A case that `skipif NAME` precedes is left out.
    pub name: &'static str,
    /// Further arguments of `veer serve`.
    pub flags: &'static [&'static str],
    pub settings: &'static [(&'static str, &'static str)],
    pub optional_rules: bool,
    /// Put into each SELECT of the queries that read only small tables.
    pub hint: Option<&'static str>,
}

/// The tables are small, so by default every join with a key is a broadcast.
const DEFAULT: Configuration =
    Configuration { name: "default", flags: &[], settings: &[], optional_rules: true, hint: None };

pub const CONFIGURATIONS: &[Configuration] = &[
    DEFAULT,
    Configuration { name: "no_rules", optional_rules: false, ..DEFAULT },
    Configuration { name: "broadcast", settings: &[("veer.adaptive", "off")], ..DEFAULT },
    Configuration {
        name: "shuffled_hash",
        settings: &[("veer.broadcast_threshold", "-1"), ("veer.shuffle_partitions", "4")],
        ..DEFAULT
    },
    Configuration {
        name: "sort_merge",
        settings: &[("veer.broadcast_threshold", "-1"), ("veer.prefer_sort_merge", "on")],
        ..DEFAULT
    },
    Configuration { name: "nested_loop", hint: Some("SHUFFLE_REPLICATE_NL"), ..DEFAULT },
    Configuration {
        name: "adapting",
        settings: &[
            ("veer.broadcast_threshold", "150"),
            ("veer.shuffle_partitions", "5"),
            ("veer.partition_size", "40"),
            ("veer.skew_factor", "1"),
            ("veer.skew_threshold", "20"),
            ("veer.replan_threshold", "0"),
        ],
        ..DEFAULT
    },
    Configuration {
        name: "spilling",
        flags: &["--memory-limit", "16MiB"],
        settings: &[("veer.work_memory", "100"), ("veer.shuffle_partitions", "7"), ("veer.cache", "off")],
        ..DEFAULT
    },
];

/// What gives too many rows to try every pair of.
const LARGE_SOURCES: &[&str] = &["big", "generate_series"];

impl Configuration {
    pub fn serve(&self, data: &Path) -> Server {
        Server::start(veer().args(["serve", "--threads", "2", "--data"]).arg(data).args(self.flags))
    }

    /// The settings are start-up parameters, so that they outlast RESET ALL.
    pub fn connect(&self, server: &Server) -> Client {
        let disabled = if self.optional_rules { String::new() } else { veer_planner::rule_names().join(",") };
        let mut parameters = vec!["user", "postgres", "veer.disabled_rules", &disabled];
        parameters.extend(self.settings.iter().flat_map(|&(name, value)| [name, value]));
        let mut client = Client::open(server.address);
        let greeting = client.start(0, &parameters);
        assert!(greeting.ends_with("Ready I"), "{greeting}");
        client
    }

    pub fn hinted(&self, sql: &str) -> String {
        let words = || sql.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
        let is_large = |word: &str| LARGE_SOURCES.contains(&word.trim_end_matches(|c: char| !c.is_alphanumeric()));
        let Some(hint) = self.hint.filter(|_| !words().any(is_large)) else {
            return sql.to_owned();
        };
        let mut quoted = false;
        let hinted = words().map(|word| {
            quoted ^= word.ends_with(['\'', '"']);
            let is_select = !quoted && word.eq_ignore_ascii_case("select ");
            if is_select { format!("{word}/*+ {hint} */ ") } else { word.to_owned() }
        });
        hinted.collect()
    }
}
