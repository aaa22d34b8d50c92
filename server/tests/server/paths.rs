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
