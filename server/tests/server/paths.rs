//! `read_parquet`, mounts and `veer.files`, and the limits on what they reach.

use std::os::unix::fs::symlink;

use crate::files::{integers, write};
use crate::support::{Server, veer};

#[test]
fn paths_stay_inside_the_lakes() {
    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name);
    let files =
        ["lake/t/d=1/a.parquet", "lake/t/d=2/b.parquet", "lake/t/_tmp/c.parquet", "more/u.parquet", "lake2/s.parquet"];
    files.iter().zip([1, 2, 4, 8, 16]).for_each(|(name, x)| write(&path(name), vec![("x", integers(&[x]))]));
    symlink(path("lake2"), path("lake/link")).unwrap();
    std::fs::write(path("more/bad.parquet"), "broken").unwrap();
    let mut command = veer();
    let server =
        Server::start(command.env("VEER_MOUNTS__MORE__DATA", path("more")).args(["serve", "--data"]).arg(path("lake")));
    let (mut client, root) = (server.connect(), root.path().display());
    for (path, answer) in [
        ("t", "3"),
        ("t/*/a.parquet", "1"),
        ("t/**/*.parquet", "3"),
        ("t*/d=[2-9]", "2"),
        (&format!("{root}/more/u.parquet"), "8"),
        ("t/none*", "58P01"),
        ("t/[", "22023"),
        ("../lake2/s.parquet", "42501"),
        (&format!("{root}/lake2/s.parquet"), "42501"),
        (&format!("{root}/lake/../lake2"), "42501"),
        ("link/s.parquet", "42501"),
        ("link/missing.parquet", "42501"),
        ("*/s.parquet", "42501"),
    ] {
        let found = client.answer(&format!("SELECT sum(x) FROM read_parquet('{path}')"));
        assert_eq!(found.split(' ').next(), Some(answer), "{path}: {found}");
    }
    assert_eq!(client.answer("SELECT d, u.x FROM read_parquet('t/d=2') f, more.u"), "2 8");
    let files = "SELECT table_name, path, rows, error IS NULL FROM veer.files WHERE table_name <> 'link' ORDER BY 1, 2";
    assert_eq!(client.answer(files), "bad NULL NULL f|t t/d=1/a.parquet 1 t|t t/d=2/b.parquet 1 t|u u.parquet 1 t");
}

#[test]
fn no_part_of_a_managed_table_is_read_as_plain_parquet() {
    for mark in ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"] {
        let lake = tempfile::tempdir().unwrap();
        for name in ["x/t/data/d=1/a.parquet", "x/u/d=1/a.parquet", "x/metadata/a.parquet", &format!("x/t/{mark}")] {
            write(&lake.path().join(name), vec![("x", integers(&[1]))]);
        }
        let (server, inside) = (Server::serve(lake.path()), Server::serve(&lake.path().join("x/t")));
        for (server, sql, answer) in [
            (&server, "SELECT x FROM read_parquet('x/t/data/d=1')", "0A000"),
            (&server, "SELECT x FROM read_parquet('x/t/data/*/*.parquet')", "0A000"),
            (&server, "SELECT x FROM read_parquet('x/*/data/d=1')", "0A000"),
            (&server, "CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION 'x/t/data'", "0A000"),
            (&server, "SELECT x FROM read_parquet('x/t/data/d=1/a.parquet')", "1"),
            (&server, "SELECT x FROM read_parquet('x/u/d=1')", "1"),
            (&inside, "TABLE data", "0A000"),
        ] {
            let found = server.connect().answer(sql);
            assert_eq!(found.split(' ').next(), Some(answer), "{mark}, {sql}: {found}");
        }
    }
}

#[test]
fn a_lake_or_a_link_that_starts_at_a_partition_of_a_managed_table_is_refused() {
    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name);
    for name in ["delta/_delta_log/0.json", "delta/a=1/b=2/c.parquet", "plain/a=1/b=2/c.parquet", "lake/t.parquet"] {
        write(&path(name), vec![("x", integers(&[1]))]);
    }
    symlink(path("delta/a=1"), path("lake/linked")).unwrap();
    for (lake, sql, answer) in [
        ("delta/a=1/b=2", "TABLE c", "0A000"),
        ("delta/a=1", "SELECT x FROM read_parquet('*/*.parquet')", "0A000"),
        ("lake", "TABLE linked", "0A000"),
        ("plain/a=1/b=2", "TABLE c", "1"),
    ] {
        let found = Server::serve(&path(lake)).connect().answer(sql);
        assert_eq!(found.split(' ').next(), Some(answer), "{lake}, {sql}: {found}");
    }
}

#[test]
fn a_profile_is_not_passed_over_for_the_role_of_the_machine() {
    let mut command = veer();
    command.env_clear().envs([("AWS_PROFILE", "analyst"), ("AWS_ENDPOINT_URL", "http://127.0.0.1:1")]);
    command.env("AWS_METADATA_ENDPOINT", "http://127.0.0.1:1").args(["query", "SELECT 1", "--data=s3://lake"]);
    let error = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(error.contains("the AWS profile \"analyst\" does not exist"), "{error}");
}

#[test]
fn a_mount_that_cannot_be_listed_fails_alone() {
    let (lake, mount) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    write(&lake.path().join("t.parquet"), vec![("x", integers(&[1]))]);
    let server =
        Server::start(veer().env("VEER_MOUNTS__GONE__DATA", mount.path()).args(["serve", "--data"]).arg(lake.path()));
    mount.close().unwrap();
    let mut client = server.connect();
    assert_eq!(client.answer("SELECT tablename FROM pg_tables WHERE schemaname IN ('public', 'gone'); TABLE t"), "t|1");
    assert!(client.answer("TABLE gone.u").starts_with("58030 could not list"));
}

#[test]
fn misplaced_store_options_are_refused_and_not_shown() {
    let folder = tempfile::tempdir().unwrap();
    for (text, wanted) in [
        ("[store]\nsecret_access_key = 'hush'", "take no store options"),
        ("[mounts.x]\ndata = '.'\nstore = 'hush'", "mounts.x"),
        ("store = 'hush'", "expected a map"),
        ("users = 'hush'", "users"),
        ("[mounts.x]\ndata = 's3://key:hush@lake'", "takes no password"),
    ] {
        std::fs::write(folder.path().join("c.toml"), text).unwrap();
        let output = veer().current_dir(&folder).args(["query", "SELECT 1", "--data=.", "--config=c.toml"]).output();
        let error = String::from_utf8(output.unwrap().stderr).unwrap();
        assert!(error.contains(wanted) && !error.contains("hush"), "{text}: {error}");
    }
}
