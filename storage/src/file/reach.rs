//! Where the paths in a table's metadata may lead.
//!
//! Whoever writes a table chooses those paths. So each must lie in a store that the server was configured with, and is
//! read through that store: no other host is ever asked, and no credentials go to one.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use object_store::path::Path;
use veer_expr::{Error, Result, error};

use crate::error::corrupt;
use crate::store::{Links, Place, Store};

pub struct Reach {
    /// The store that the table lies in.
    pub home: Arc<Store>,
    /// The table's folder in it, with no slash at either end.
    pub folder: String,
    stores: Arc<[Arc<Store>]>,
    /// What the stores are called in an error.
    bounds: &'static str,
    /// Whether the table's folder may be a link to anywhere.
    links: Links,
    /// Past any symbolic links.
    real_roots: OnceLock<Vec<PathBuf>>,
}

impl Reach {
    pub fn in_lakes(home: &Arc<Store>, folder: &str, lakes: &Arc<[Arc<Store>]>, links: Links) -> Arc<Reach> {
        let (home, folder, stores) = (home.clone(), folder.to_owned(), lakes.clone());
        Arc::new(Reach { home, folder, stores, bounds: "the configured lakes", links, real_roots: OnceLock::new() })
    }

    /// For a catalog's table that lies at `location`.
    pub fn in_storage(location: &str, stores: Arc<[Arc<Store>]>) -> Result<Arc<Reach>> {
        let bounds = "the catalog's storage";
        let found = stores.iter().find_map(|store| Some((store.clone(), within_store(store, &canonical(location))?)));
        let (home, folder) = found.ok_or_else(|| outside(location, bounds))?;
        Ok(Arc::new(Reach { home, folder, stores, bounds, links: Links::Report, real_roots: OnceLock::new() }))
    }

    /// For a table in another folder of the same store.
    pub fn of_folder(&self, folder: &str) -> Arc<Reach> {
        self.moved(self.home.clone(), folder.to_owned())
    }

    /// For a table at any address within reach.
    pub fn of_address(&self, address: &str) -> Result<Arc<Reach>> {
        let (store, folder) = self.resolve(address)?;
        Ok(self.moved(store, folder.into()))
    }

    fn moved(&self, home: Arc<Store>, folder: String) -> Arc<Reach> {
        let (stores, bounds) = (self.stores.clone(), self.bounds);
        Arc::new(Reach { home, folder, stores, bounds, links: Links::Report, real_roots: OnceLock::new() })
    }

    /// The absolute path or the URL of the table's folder.
    pub fn location(&self) -> String {
        format!("{}/{}", self.home.address(), self.folder).trim_end_matches('/').to_owned()
    }

    /// The path in the home store of a file within the table's folder.
    pub fn path_of(&self, name: &str) -> String {
        if self.folder.is_empty() { name.to_owned() } else { format!("{}/{name}", self.folder) }
    }

    /// One spelling for all addresses of a file: relative to the table's folder if it lies in there.
    pub fn shortest(&self, address: &str) -> String {
        let address = self.anchored(address);
        if !is_absolute(&address) {
            return address;
        }
        let inside = within_store(&self.home, &address).and_then(|path| match &self.folder[..] {
            "" => Some(path),
            folder => below(folder, &path).map(str::to_owned),
        });
        inside.unwrap_or(address)
    }

    /// Canonical, and absolute unless it leads straight down from the table's folder.
    fn anchored(&self, address: &str) -> String {
        let address = canonical(address);
        let leads_up = address.split('/').next() == Some("..");
        if leads_up { canonical(&format!("{}/{address}", self.location())) } else { address }
    }

    /// `address` is absolute, a URL, or relative to the table's folder.
    pub fn resolve(&self, address: &str) -> Result<(Arc<Store>, Path)> {
        let whole = self.anchored(address);
        let (store, path) = if is_absolute(&whole) {
            // Two lakes may have one URL on different servers.
            let (near, far) = self.stores.iter().partition::<Vec<_>, _>(|it| it.own_server() == self.home.own_server());
            let mut stores = [&self.home].into_iter().chain(near).chain(far);
            let found = stores.find_map(|store| Some((store, within_store(store, &whole)?)));
            found.ok_or_else(|| outside(address, self.bounds))?
        } else {
            (&self.home, self.path_of(&whole))
        };
        let path =
            Path::parse(path).map_err(|_| corrupt(format!("\"{}\" is no valid path", address.escape_debug())))?;
        Ok((store.clone(), path))
    }

    /// Fails if a symbolic link takes a local path out of reach.
    pub fn check_links(&self, store: &Store, path: &str) -> Result<()> {
        let Place::Folder(folder) = &store.place else { return Ok(()) };
        // Whoever opens a missing file reports it.
        let Ok(real) = folder.root.join(path).canonicalize() else { return Ok(()) };
        let roots = self.real_roots.get_or_init(|| {
            let local = self.stores.iter().filter(|store| store.bucket().is_none()).map(|it| it.address().to_owned());
            let own = (self.links == Links::Follow && self.home.bucket().is_none()).then(|| self.location());
            local.chain(own).filter_map(|root| std::fs::canonicalize(format!("{root}/")).ok()).collect()
        });
        if roots.iter().any(|root| real.starts_with(root)) { Ok(()) } else { Err(outside(path, self.bounds)) }
    }
}

fn outside(address: &str, bounds: &str) -> Error {
    error!(
        INSUFFICIENT_PRIVILEGE,
        "permission denied for path \"{}\": it leads outside {bounds}",
        address.escape_debug()
    )
}

fn within_store(store: &Store, address: &str) -> Option<String> {
    let in_azure = store.bucket().and_then(|bucket| azure_address(address, bucket.account.as_ref()?));
    let address = in_azure.as_deref().unwrap_or(address);
    let path = below(&canonical(store.address()), address).or_else(|| below(&store.real_address(""), address));
    path.map(str::to_owned)
}

/// Veer's form of Hadoop's `abfss://container@account.dfs.core.windows.net/path`, if that is in this account.
fn azure_address(address: &str, account: &str) -> Option<String> {
    let (scheme, rest) = address.split_once("://")?;
    let (authority, path) = rest.split_once('/')?;
    let (container, host) = authority.split_once('@')?;
    let is_own = ["abfs", "abfss", "wasb", "wasbs"].contains(&scheme) && host.split('.').next() == Some(account);
    is_own.then(|| format!("az://{container}/{path}"))
}

/// The rest of `address`, if it is `folder` or lies in it. Both are canonical.
pub fn below<'a>(folder: &str, address: &'a str) -> Option<&'a str> {
    let rest = address.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// A colon is also usual in a relative path, as in `at=10:30/a.parquet`.
fn split_scheme(address: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = address.split_once(':')?;
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+.-".contains(c));
    (is_scheme && rest.starts_with('/')).then_some((scheme, rest))
}

pub fn is_absolute(address: &str) -> bool {
    address.starts_with('/') || split_scheme(address).is_some()
}

/// With Veer's name for its scheme, and without empty names, `.` and `..`. A relative path may still start with `..`.
pub fn canonical(address: &str) -> String {
    let (root, path) = match split_scheme(address) {
        None if address.starts_with('/') => ("/".to_owned(), address),
        None => (String::new(), address),
        Some((scheme, rest)) => {
            let after_slashes = rest.strip_prefix("//");
            let (host, path) = after_slashes.map_or(("", rest), |rest| rest.split_once('/').unwrap_or((rest, "")));
            let root = match &scheme.to_ascii_lowercase()[..] {
                "file" if matches!(host, "" | "localhost") => "/".to_owned(),
                "s3a" | "s3n" => format!("s3://{host}/"),
                other => format!("{other}://{host}/"),
            };
            (root, path)
        }
    };
    let mut names: Vec<&str> = Vec::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name != ".." || root.is_empty() && names.last().is_none_or(|last| *last == "..") {
            names.push(name);
        } else {
            names.pop();
        }
    }
    root + &names.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_an_address_has_one_form() {
        for (written, wanted) in [
            ("file:/a//b/./c", "/a/b/c"),
            ("file://localhost/a/../../b", "/b"),
            ("S3A://lake/a/../../other/b", "s3://lake/other/b"),
            ("./at=10:30/../../a", "../a"),
            ("hdfs://host:8020/a/", "hdfs://host:8020/a"),
        ] {
            assert_eq!(canonical(written), wanted);
        }
        let hadoops = "abfss://lake@ours.dfs.core.windows.net/t/a";
        assert_eq!(azure_address(hadoops, "ours").as_deref(), Some("az://lake/t/a"));
        assert_eq!(azure_address(hadoops, "theirs"), None);
    }
}
