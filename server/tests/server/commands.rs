//! The command line and the configuration.

use std::process::Command;

use crate::support::{Server, sql_tests, veer};

/// The one line with which a command fails.
fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{message}");
    message
}

#[test]
fn a_start_that_cannot_work_names_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let busy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let busy = busy.local_addr().unwrap().to_string();
    for (name, text) in
        [("key", "thraeds = 2"), ("syntax", "\nthreads = = 2"), ("setting", "[settings]\nveer.cash = true")]
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    for (arguments, cause) in [
        ("", "--data"),
        ("--data missing", "\"missing\""),
        ("--data key", "\"key\""),
        (&format!("--data . --listen {busy}"), &busy),
        ("--data . --listen 0.0.0.0:0", "only loopback"),
        ("--data . --listen 5433", "5433"),
        ("--data . --threads 0", "threads"),
        ("--data . --memory-limit 4", "memory_limit"),
        ("--data . --set timezone=Mars/Olympus", "Mars/Olympus"),
        ("--data . --config absent.toml", "absent.toml"),
        ("--data . --config key", "thraeds"),
        ("--data . --config syntax", "line 2"),
        ("--data . --config setting", "veer.cash"),
    ] {
        let message = refusal(veer().current_dir(&folder).arg("serve").args(arguments.split_whitespace()));
        assert!(message.contains(cause), "{arguments}: {message}");
    }
    assert!(refusal(veer().env("VEER_THREADS", "many").arg("serve")).contains("threads"));
}

#[test]
fn flags_override_variables_which_override_the_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("conf")).unwrap();
    let file = "\u{feff}data = 'missing'\r\n[settings]\r\nTimeZone = 'Asia/Tokyo'\r\nveer.adaptive = false\r\n'veer.cache' = false\r\nstatement_timeout = 60000";
    std::fs::write(folder.path().join("conf/veer.toml"), file).unwrap();
    let server = Server::start(
        veer()
            .current_dir(&folder)
            .env("VEER_DATA", sql_tests().join("queries/data"))
            .envs([("VEER_SETTINGS__TIMEZONE", "Europe/Oslo"), ("VEER_SETTINGS__VEER__ANSI_MODE", "off")])
            .envs([("VEER_SETTINGS__STATEMENT_TIMEOUT", "2min"), ("VEER_SERVICE_PORT", "5433")])
            .args(["serve", "--set", "statement_timeout=3min"]),
    );
    let shown = "SHOW veer.adaptive; SHOW veer.cache; SHOW timezone; SHOW veer.ansi_mode; SHOW statement_timeout";
    assert_eq!(server.connect().answer(shown), "off|off|Europe/Oslo|off|3min");
    for logged in ["unknown variable VEER_SERVICE_PORT", "dept, docs", "psql -h 127.0.0.1 -p"] {
        assert!(server.log.contains(logged), "{}", server.log);
    }
}

#[test]
fn the_shipped_configuration_is_valid_with_every_line_enabled() {
    let folder = tempfile::tempdir().unwrap();
    let shipped = std::fs::read_to_string(sql_tests().join("../conf/veer.toml")).unwrap();
    let enabled: Vec<_> = shipped
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| rest.starts_with(char::is_alphabetic)).unwrap_or(line))
        .collect();
    std::fs::write(folder.path().join("all.toml"), enabled.join("\n")).unwrap();
    let server = Server::start(veer().current_dir(&folder).args(["serve", "--config", "all.toml", "--data", "."]));
    assert_eq!(server.connect().answer("SHOW ALL"), Server::with_tables().connect().answer("SHOW ALL"));
}

#[test]
fn every_setting_is_documented() {
    let manual = std::fs::read_to_string(sql_tests().join("../docs/configuration.md")).unwrap();
    for row in Server::with_tables().connect().answer("SHOW ALL").split('|') {
        assert!(manual.contains(&format!("`{}`", row.split(' ').next().unwrap())), "{row}");
    }
}

#[test]
fn query_prints_a_table() {
    let query = |sql: &str| {
        let mut command = veer();
        command.args(["query", sql, "--data"]).arg(sql_tests().join("queries/data"));
        command
    };
    let output = query("SELECT count(*) AS n, '日本' AS place, E'a\\nb' AS text FROM big").output().unwrap();
    let table = "     n | place | text\n-------+-------+------\n 20000 | 日本  | a\\nb\n(1 row)\n";
    assert_eq!(String::from_utf8(output.stdout).unwrap(), table);
    assert!(refusal(&mut query("SELECT 1 / 0")).contains("division by zero (SQLSTATE 22012"));
}

#[test]
fn a_default_collation_orders_all_text() {
    let sql = "SELECT string_agg(upper(t), ',' ORDER BY t) AS icu, min(t), min(t COLLATE \"C\") AS bytes
        FROM (VALUES ('Paris'), ('Évry'), ('straße')) towns (t) WHERE t > 'd'";
    let (printed, _) = query(&["--collation", "fr-x-icu", "--format", "csv", sql]);
    assert_eq!(printed, "icu,min,bytes\n\"ÉVRY,PARIS,STRASSE\",Évry,Paris\n");
    assert!(query(&["--collation", "french", "SELECT 1"]).1.contains("not one of pg_collation"));
}

/// What `veer query` prints and complains of, in a folder with a few files.
fn query(arguments: &[&str]) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in
        [("a.csv", "id,note\n1,x\n2,\n"), ("a.sql", "\u{feff}SELECT 1 AS n;\r\nSELECT\tnote, idd FROM a")]
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let input = std::fs::File::open(folder.path().join("a.sql")).unwrap();
    let output = veer().current_dir(&folder).arg("query").args(arguments).stdin(input).output().unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn query_has_several_formats() {
    let sql = r#"SELECT 1.50 AS n, 'NaN'::float8 AS f, true AS b, E'"a|b",\n<c>' AS t, '' AS e, NULL AS z, ARRAY[1] AS l, '{"k": 1}'::jsonb AS j"#;
    for (format, text) in [
        ("csv", "n,f,b,t,e,z,l,j\n1.50,NaN,t,\"\"\"a|b\"\",\n<c>\",\"\",,{1},\"{\"\"k\"\": 1}\"\n"),
        (
            "json",
            concat!(
                "[\n",
                r#"{"n": 1.50, "f": "NaN", "b": true, "t": "\"a|b\",\n<c>", "e": "", "z": null, "l": [1], "j": {"k": 1}}"#,
                "\n]\n"
            ),
        ),
        (
            "markdown",
            concat!(
                "| n | f | b | t | e | z | l | j |\n|--:|--:|---|---|---|---|---|---|\n",
                r#"| 1.50 | NaN | t | "a\|b",\\n\<c\> |  |  | {1} | {"k": 1} |"#,
                "\n"
            ),
        ),
    ] {
        assert_eq!(query(&["--format", format, sql]).0, text);
    }
}

#[test]
fn query_reads_a_file_or_its_input_and_points_at_a_fault() {
    for arguments in [&["--format=csv", "-f", "a.sql"][..], &["--format=csv"]] {
        let (printed, complaint) = query(arguments);
        assert_eq!(printed, "n\n1\n");
        assert!(
            complaint.contains("\nLINE 2: SELECT note, idd FROM a\n                     ^\nPerhaps"),
            "{complaint}"
        );
    }
}

#[test]
fn query_takes_any_path_unless_it_is_given_a_lake() {
    let outside = sql_tests().join("queries/data/dept.parquet");
    let sql = format!("SELECT count(*) FROM '{}', a", outside.display());
    assert_eq!(query(&["--format=csv", &sql]).0, "count\n10\n");
    assert!(query(&["--data", ".", &sql]).1.contains("42501"));
    assert_eq!(query(&["--format=csv", "--data", "a.csv", "SHOW TABLES"]).0, "name\na\n");
    let parts = sql_tests().join("text/data/sales/customers");
    assert_eq!(
        query(&["--format=csv", "--data", parts.to_str().unwrap(), "SELECT city FROM customers"]).0,
        "city\nOslo\n"
    );
}

#[test]
fn help_and_completions_have_each_commands_own_flags() {
    let printed = |arguments: &[&str]| String::from_utf8(veer().args(arguments).output().unwrap().stdout).unwrap();
    for (command, own, foreign) in
        [("query", "--data", "--listen"), ("serve", "--console", "--format"), ("health", "--http", "--data")]
    {
        let help = printed(&[command, "--help"]);
        assert!(help.contains(own) && !help.contains(foreign), "{help}");
    }
    assert!(printed(&["completions", "fish"]).contains("markdown"));
    assert_eq!(
        printed(&["--set", "timezone=Asia/Tokyo", "--listen", "x", "query", "--format=csv", "SHOW timezone"]),
        "TimeZone\nAsia/Tokyo\n"
    );
}

#[test]
fn the_start_up_line_names_a_user_who_exists() {
    let data = sql_tests().join("queries/data");
    let server = Server::start(
        veer().envs([("VEER_USER", "ana b"), ("VEER_PASSWORD", "x")]).args(["serve", "--data"]).arg(data),
    );
    assert!(server.log.contains("-U 'ana b' veer"), "{}", server.log);
}

#[test]
fn a_hint_never_misleads() {
    for (sql, hint) in [
        ("SELECT lenght('a')", Some("\"length\"")),
        ("SELECT mean(1)", None),
        ("SELECT lag('a', 'b'::text) OVER ()", None),
        ("SELECT nte FROM a", Some("\"a.note\"")),
        ("SELECT date FROM a", None),
        ("WITH early AS (TABLE late), late AS (SELECT 1) TABLE early", None),
    ] {
        let complaint = query(&[sql]).1;
        assert!(hint.map_or(!complaint.contains("Perhaps"), |hint| complaint.contains(hint)), "{complaint}");
    }
}

#[test]
fn the_demo_serves_tpch() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(veer().env("TMPDIR", folder.path()).args(["demo", "--scale", "0.01"]));
    assert!(server.log.contains("the console is at http://127.0.0.1:"), "{}", server.log);
    let mut client = server.connect();
    let sql = "SELECT count(*) FROM lineitem JOIN orders ON l_orderkey = o_orderkey";
    assert_eq!(client.answer(sql), "60175");
    let plan = client.answer(&format!("EXPLAIN ANALYZE {sql}"));
    assert!(["Join", "lineitem", "60175", "Execution Time"].iter().all(|part| plan.contains(part)), "{plan}");
}
