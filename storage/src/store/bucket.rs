//! A prefix of a bucket in S3, Google Cloud Storage or Azure. `object_store` signs and retries the requests.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future, stream};
use http::StatusCode;
use object_store::aws::{AmazonS3Builder, AwsCredentialProvider};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::HttpError;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{BackoffConfig, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use veer_expr::{Error, Result, bail, error};

use super::http::{CheckingConnector, Refusal};
use super::io::Io;
use super::listing::{Listing, Names, PAGE_KEYS, Unreadable, Walk};
use super::listing_page::{PageFault, escaped_key, key};
use super::options::Settings;

/// With the default read timeout, a request that never succeeds fails within 22 seconds.
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig { init_backoff: Duration::from_millis(50), max_backoff: Duration::from_secs(1), base: 3.0 },
    max_retries: 10,
    retry_timeout: Duration::from_secs(16),
};
const MOST_REQUESTS: usize = 128;
/// One connection is far slower than the network, so a longer range is fetched in pieces.
const PIECE_BYTES: u64 = 16 << 20;
const CONCURRENT_PIECES: usize = 8;
const CONCURRENT_LISTINGS: usize = 16;
/// How far down folders are sought by which to split a listing.
const SPLIT_DEPTH: usize = 3;

pub struct Bucket {
    pub address: String,
    /// See [`Settings::own_server`].
    pub own_server: Option<String>,
    /// In Azure, the name of its account.
    pub account: Option<String>,
    /// Those below the prefix.
    pub objects: Arc<dyn ObjectStore>,
    /// When the store last failed to give a sample.
    pub sampling_failed: Mutex<Option<Instant>>,
    whole: Arc<dyn ObjectStore>,
    prefix: Path,
    io: Arc<Io>,
    requests: Semaphore,
}

/// The builders have the same methods, but no trait in common.
macro_rules! build {
    ($builder:expr, $url:expr, $settings:expr) => {{
        let builder = $builder.with_url($url).with_retry(RETRIES).with_http_connector(CheckingConnector);
        let mut options = $settings.options.iter();
        let builder = options.try_fold(builder, |builder, (key, value)| Ok(builder.with_config(key.parse()?, value)));
        builder.and_then(|builder| builder.build())
    }};
}

fn s3_builder(settings: &Settings) -> AmazonS3Builder {
    match &settings.credentials {
        Some(credentials) => AmazonS3Builder::new().with_credentials(credentials.clone()),
        None => AmazonS3Builder::new(),
    }
}

/// Those that a bucket with these settings would be read with.
pub fn aws_credentials(settings: &Settings) -> Result<AwsCredentialProvider> {
    let store = build!(s3_builder(settings), &settings.address, settings);
    Ok(store.map_err(|cause| error!(INVALID_PARAMETER_VALUE, "{cause}"))?.credentials().clone())
}

impl Bucket {
    pub fn open(settings: Settings, io: Arc<Io>) -> Result<Bucket> {
        let address = settings.address.trim_end_matches('/');
        let invalid =
            |cause: &dyn std::fmt::Display| error!(INVALID_PARAMETER_VALUE, "could not use {address}: {cause}");
        let (scheme, rest) = address.split_once("://").ok_or_else(|| invalid(&"it names no bucket"))?;
        let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if name.contains(':') {
            bail!(INVALID_PARAMETER_VALUE, "a lake's URL takes no password or port: give them as store options");
        }
        let url = format!("{scheme}://{name}");
        let whole: Result<Arc<dyn ObjectStore>, object_store::Error> = match scheme {
            "gs" => build!(GoogleCloudStorageBuilder::new(), url, settings).map(|store| Arc::new(store) as _),
            "az" => build!(MicrosoftAzureBuilder::new(), url, settings).map(|store| Arc::new(store) as _),
            _ => build!(s3_builder(&settings), url, settings).map(|store| Arc::new(store) as _),
        };
        let whole = whole.map_err(|cause| invalid(&cause))?;
        let prefix = Path::parse(prefix).map_err(|cause| invalid(&cause))?;
        Ok(Bucket {
            address: address.to_owned(),
            own_server: settings.own_server.clone(),
            account: settings.options.get("azure_storage_account_name").cloned(),
            objects: Arc::new(PrefixStore::new(whole.clone(), prefix.clone())),
            sampling_failed: Mutex::default(),
            whole,
            prefix,
            io,
            requests: Semaphore::new(MOST_REQUESTS),
        })
    }

    /// Says whether the store is down or refuses the credentials.
    pub fn failure(&self, cause: &object_store::Error) -> Error {
        let failed = |what: &str| error!(IO_ERROR, "the object store of {} {what}", self.address);
        let root_cause = causes(cause).last().unwrap_or(cause);
        let answer = format!("It answered {root_cause}.");
        match refusal(cause) {
            _ if is_denied(cause) => failed("refused the credentials").with_detail(answer),
            Some(refusal) if refusal.may_pass() => {
                failed("is unavailable: it keeps answering with server errors").with_detail(answer)
            }
            Some(refusal) if refusal.status.is_redirection() => {
                failed(&format!("failed: {refusal}")).with_hint("The bucket may be in another region.")
            }
            None if causes(cause).any(|cause| cause.is::<HttpError>()) && !root_cause.is::<PageFault>() => {
                failed(&format!("is unreachable: {root_cause}"))
            }
            _ => failed(&format!("failed: {root_cause}")),
        }
    }

    /// Fails unless the file is still the version that `object` describes.
    pub async fn get(&self, object: &ObjectMeta, range: Range<u64>) -> object_store::Result<Bytes> {
        if range.end - range.start <= PIECE_BYTES {
            return self.get_piece(object, range).await;
        }
        let mut whole = Vec::with_capacity((range.end - range.start) as usize);
        let starts = stream::iter(range.clone().step_by(PIECE_BYTES as usize));
        let pieces = starts.map(|start| self.get_piece(object, start..range.end.min(start + PIECE_BYTES)));
        let mut pieces = std::pin::pin!(pieces.buffered(CONCURRENT_PIECES));
        while let Some(piece) = pieces.try_next().await? {
            whole.extend_from_slice(&piece);
        }
        Ok(whole.into())
    }

    async fn get_piece(&self, object: &ObjectMeta, range: Range<u64>) -> object_store::Result<Bytes> {
        let options = GetOptions { if_match: object.e_tag.clone(), range: Some(range.into()), ..GetOptions::default() };
        let (found, bytes) = self.request(&object.location, options).await?;
        // Some stores ignore the condition.
        if let (Some(listed), Some(found)) = (&object.e_tag, &found.e_tag)
            && listed.trim_matches('"') != found.trim_start_matches("W/").trim_matches('"')
        {
            let path = object.location.to_string();
            return Err(object_store::Error::Precondition { path, source: "it has another ETag".into() });
        }
        Ok(bytes)
    }

    /// Whichever version of a file is there, and all its bytes or those in `range`.
    pub async fn get_any(&self, path: &Path, range: Option<Range<u64>>) -> object_store::Result<(ObjectMeta, Bytes)> {
        self.request(path, GetOptions { range: range.map(Into::into), ..GetOptions::default() }).await
    }

    async fn request(&self, path: &Path, options: GetOptions) -> object_store::Result<(ObjectMeta, Bytes)> {
        let _turn = self.requests.acquire().await;
        self.io.fetches.fetch_add(1, Relaxed);
        let answer = self.objects.get_opts(path, options).await?;
        let object = ObjectMeta { location: path.clone(), ..answer.meta.clone() };
        let bytes = answer.bytes().await?;
        self.io.fetched_bytes.fetch_add(bytes.len() as u64, Relaxed);
        Ok((object, bytes))
    }

    pub async fn find(&self, path: &Path) -> object_store::Result<Option<ObjectMeta>> {
        match self.objects.head(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn files_after(&self, folder: &str, after: &str) -> Result<Vec<ObjectMeta>> {
        let (Ok(folder), Ok(offset)) = (Path::parse(folder), Path::parse(format!("{folder}/{after}"))) else {
            return Ok(Vec::new());
        };
        let files = self.objects.list_with_offset(Some(&folder), &offset).try_collect::<Vec<_>>().await;
        let mut files = files.map_err(|cause| self.failure(&cause))?;
        // Some stores ignore the offset.
        files.retain(|file| file.location > offset && file.location.parent().as_ref() == Some(&folder));
        files.retain(|file| escaped_key(&file.location).is_none());
        Ok(files)
    }

    pub async fn names_in(&self, folder: &str) -> Result<Names> {
        let folder = Path::parse(folder).map_err(|cause| self.failure(&cause.into()))?;
        let listed = self.objects.list_with_delimiter(Some(&folder)).await.map_err(|cause| self.failure(&cause))?;
        let name = |path: &Path| path.filename().filter(|_| escaped_key(path).is_none()).map(str::to_owned);
        let files = listed.objects.iter().filter_map(|object| name(&object.location)).collect();
        Ok(Names { files, folders: listed.common_prefixes.iter().filter_map(name).collect() })
    }

    /// The first files below `path`, by their paths from there. `..` leads out of the prefix.
    pub async fn first_names(&self, path: &str) -> Result<Vec<String>> {
        let mut names: Vec<_> = self.prefix.as_ref().split_terminator('/').collect();
        for name in path.split('/').filter(|name| !name.is_empty()) {
            if name != ".." {
                names.push(name);
            } else if names.pop().is_none() {
                return Ok(Vec::new());
            }
        }
        let Ok(folder) = Path::parse(names.join("/")) else { return Ok(Vec::new()) };
        let relative = |file: ObjectMeta| key(&file.location).get(folder.as_ref().len() + 1..).map(str::to_owned);
        let files = self.whole.list(Some(&folder)).take(PAGE_KEYS).map_ok(relative);
        match files.try_collect::<Vec<_>>().await {
            Ok(names) => Ok(names.into_iter().flatten().filter(|name| !name.is_empty()).collect()),
            // A policy may well end at the lake's own prefix.
            Err(cause) if is_denied(&cause) && !folder.prefix_matches(&self.prefix) => Ok(Vec::new()),
            Err(cause) => Err(self.failure(&cause)),
        }
    }

    pub async fn list(&self, path: &str, walk: Walk) -> Result<Listing> {
        let Ok(path) = Path::parse(path) else { return Ok(Listing::default()) };
        let file = async { if path.as_ref().is_empty() { Ok(None) } else { self.find(&path).await } };
        let (below, file) =
            future::try_join(self.list_below(&path), file).await.map_err(|cause| self.failure(&cause))?;
        // Some stores show a folder as an empty file.
        let file = file.filter(|file| file.size > 0 || below.is_empty());
        let mut listing = Listing { file, ..Listing::default() };
        for object in below {
            if key(&object.location)[path.as_ref().len()..].split('/').all(walk.is_wanted) {
                add_listed(&mut listing, object);
            }
        }
        Ok(listing)
    }

    /// Pages must be asked for one after another, so a long listing is split into ranges of keys.
    async fn list_below(&self, path: &Path) -> object_store::Result<Vec<ObjectMeta>> {
        let mut keys = self.objects.list(Some(path)).fuse();
        let mut found: Vec<_> = keys.by_ref().take(PAGE_KEYS).try_collect().await?;
        // Azure and S3's directory buckets don't list in the order of bytes.
        let is_ordered = !self.address.starts_with("az:") && found.iter().map(|it| key(&it.location)).is_sorted();
        let cuts = match found.get(PAGE_KEYS - 1) {
            Some(last) if is_ordered => self.cuts(path, &last.location).await?,
            _ => Vec::new(),
        };
        let later = cuts.iter().map(|cut| {
            // Some stores ignore the offset.
            let is_past_cut = move |object: &ObjectMeta| future::ready(*key(&object.location) > *cut.as_ref());
            self.objects.list_with_offset(Some(path), cut).try_filter(is_past_cut).boxed()
        });
        let ranges = [keys.boxed()].into_iter().chain(later).enumerate().map(|(number, keys)| {
            let end = cuts.get(number);
            let within = move |object: &ObjectMeta| end.is_none_or(|end| *key(&object.location) <= *end.as_ref());
            keys.try_take_while(move |object| future::ready(Ok(within(object)))).try_collect::<Vec<_>>()
        });
        found.extend(future::try_join_all(ranges).await?.into_iter().flatten());
        Ok(found)
    }

    /// Some folders past `after`, evenly spread and in order.
    async fn cuts(&self, path: &Path, after: &Path) -> object_store::Result<Vec<Path>> {
        let mut folders = vec![path.clone()];
        for _ in 0..SPLIT_DEPTH {
            // A folder of many files takes as long to search for folders as to list.
            if folders.len() >= CONCURRENT_LISTINGS || folders.contains(&after.parent().unwrap_or_default()) {
                break;
            }
            let inner = folders.iter().map(|folder| self.objects.list_with_delimiter(Some(folder)));
            let inner = future::try_join_all(inner).await?;
            folders = inner.into_iter().flat_map(|listing| listing.common_prefixes).collect();
            folders.retain(|folder| escaped_key(folder).is_none());
        }
        folders.retain(|folder| *folder.as_ref() > *key(after));
        folders.sort_unstable();
        let stride = folders.len().div_ceil(CONCURRENT_LISTINGS).max(1);
        Ok(folders.into_iter().skip(stride - 1).step_by(stride).collect())
    }
}

fn add_listed(listing: &mut Listing, object: ObjectMeta) {
    let Some(key) = escaped_key(&object.location) else { return listing.below.push(object) };
    if key.ends_with('/') {
        // A folder's marker holds no rows, whatever it holds.
        listing.below.extend(Path::parse(key).map(|location| ObjectMeta { location, size: 0, ..object }));
    } else if object.size > 0 {
        let cause = "its key has an empty name, \".\", \"..\" or a control character";
        listing.unreadable.push(Unreadable { path: key, cause });
    }
}

/// The error itself, and then what caused it.
fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source())
}

fn refusal(error: &object_store::Error) -> Option<&Refusal> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

fn is_denied(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::PermissionDenied { .. })
        || refusal(error).is_some_and(|it| matches!(it.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN))
}

/// Whether a request for some bytes of a file met another version of it.
pub fn is_changed(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::Precondition { .. })
        || refusal(error).is_some_and(|refusal| refusal.status == StatusCode::RANGE_NOT_SATISFIABLE)
}
