//! A prefix of a bucket in S3, Google Cloud Storage or Azure. `object_store` signs and retries the requests.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future, stream};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::{HttpError, HttpErrorKind};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{BackoffConfig, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use veer_expr::{Error, Result, bail, error};

use super::{Io, Listing, Location, PAGE_KEYS};

/// With the read timeout below, a request that never succeeds fails within 22 seconds.
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig { init_backoff: Duration::from_millis(50), max_backoff: Duration::from_secs(1), base: 3.0 },
    max_retries: 10,
    retry_timeout: Duration::from_secs(16),
};
/// HTTP is used only for an endpoint that is written with it.
const DEFAULT_OPTIONS: [(&str, &str); 3] = [("read_timeout", "5s"), ("timeout", "10m"), ("allow_http", "true")];
const MOST_REQUESTS: usize = 128;
/// One connection is far slower than the network, so a longer range is fetched in pieces.
const PIECE_BYTES: u64 = 16 << 20;
const CONCURRENT_PIECES: usize = 8;
const CONCURRENT_LISTINGS: usize = 16;
/// How far down folders are sought by which to split a listing.
const SPLIT_DEPTH: usize = 3;

pub struct Bucket {
    pub address: String,
    pub objects: Arc<dyn ObjectStore>,
    /// When the store last failed to give a sample.
    pub sampling_failed: Mutex<Option<Instant>>,
    io: Arc<Io>,
    requests: Semaphore,
}

impl Bucket {
    pub fn open(location: &Location, io: Arc<Io>) -> Result<Bucket> {
        let address = location.address.trim_end_matches('/');
        let invalid =
            |cause: &dyn std::fmt::Display| error!(INVALID_PARAMETER_VALUE, "could not use {address}: {cause}");
        let (scheme, rest) = address.split_once("://").ok_or_else(|| invalid(&"it names no bucket"))?;
        let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if name.contains(':') {
            bail!(INVALID_PARAMETER_VALUE, "a lake's URL takes no password or port: give them as store options");
        }
        // The builders have the same methods, but no trait in common.
        macro_rules! build {
            ($builder:ty, $variables:literal) => {{
                let is_set = |key: &str| std::env::var_os(format!("{}_{}", $variables, key.to_uppercase())).is_some();
                let defaults = DEFAULT_OPTIONS.into_iter().filter(|(key, _)| !is_set(key));
                let mut builder = <$builder>::from_env().with_url(format!("{scheme}://{name}")).with_retry(RETRIES);
                for (key, value) in defaults.chain(location.options.iter().map(|(key, value)| (&key[..], &value[..]))) {
                    builder = builder.with_config(key.parse().map_err(|cause| invalid(&cause))?, value);
                }
                Arc::new(builder.build().map_err(|cause| invalid(&cause))?) as Arc<dyn ObjectStore>
            }};
        }
        let whole = match scheme {
            "s3" => build!(AmazonS3Builder, "AWS"),
            "gs" => build!(GoogleCloudStorageBuilder, "GOOGLE"),
            "az" => build!(MicrosoftAzureBuilder, "AZURE"),
            _ => bail!(FEATURE_NOT_SUPPORTED, "could not use {address}: a URL must start with s3://, gs:// or az://"),
        };
        Ok(Bucket {
            address: address.to_owned(),
            objects: Arc::new(PrefixStore::new(whole, Path::parse(prefix).map_err(|cause| invalid(&cause))?)),
            sampling_failed: Mutex::default(),
            io,
            requests: Semaphore::new(MOST_REQUESTS),
        })
    }

    /// Says whether the store is down or refuses the credentials.
    pub fn failure(&self, cause: &object_store::Error) -> Error {
        // A listing's status is only in its message.
        let (text, address) = (cause.to_string(), &self.address);
        let error = if ["status code: 401", "status code: 403"].iter().any(|status| text.contains(status)) {
            error!(IO_ERROR, "the object store of {address} refused the credentials")
        } else if causes(cause).any(|cause| cause.is::<HttpError>()) {
            error!(IO_ERROR, "the object store of {address} is unreachable: {}", causes(cause).last().unwrap_or(cause))
        } else if text.contains("status code: 5") {
            error!(IO_ERROR, "the object store of {address} is unavailable: it keeps answering with server errors")
        } else {
            return error!(IO_ERROR, "the object store of {address} failed: {text}");
        };
        error.with_detail(text)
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
        let _turn = self.requests.acquire().await;
        self.io.fetches.fetch_add(1, Relaxed);
        let options = GetOptions { if_match: object.e_tag.clone(), range: Some(range.into()), ..GetOptions::default() };
        let bytes = self.objects.get_opts(&object.location, options).await?.bytes().await?;
        self.io.fetched_bytes.fetch_add(bytes.len() as u64, Relaxed);
        Ok(bytes)
    }

    pub async fn top_names(&self) -> Result<(Vec<String>, Vec<String>)> {
        let top = resumed(|| self.objects.list_with_delimiter(None)).await.map_err(|cause| self.failure(&cause))?;
        let files = top.objects.iter().map(|object| object.location.to_string()).collect();
        Ok((files, top.common_prefixes.iter().map(Path::to_string).collect()))
    }

    pub async fn first_names(&self, path: &str) -> Result<Vec<String>> {
        let Ok(path) = Path::parse(path) else { return Ok(Vec::new()) };
        let names = || self.objects.list(Some(&path)).take(PAGE_KEYS).map_ok(|file| file.location.to_string());
        resumed(|| names().try_collect()).await.map_err(|cause| self.failure(&cause))
    }

    pub async fn list(&self, path: &str) -> Result<Listing> {
        let Ok(path) = Path::parse(path) else { return Ok(Listing::default()) };
        let file = async {
            match path.as_ref() {
                "" => Ok(None),
                _ => match self.objects.head(&path).await {
                    Err(object_store::Error::NotFound { .. }) => Ok(None),
                    other => other.map(Some),
                },
            }
        };
        let (below, file) =
            future::try_join(resumed(|| self.list_below(&path)), file).await.map_err(|cause| self.failure(&cause))?;
        // Some stores show a folder as an empty file.
        let file = file.filter(|file| file.size > 0 || below.is_empty());
        Ok(Listing { file, below, links: Vec::new() })
    }

    /// Pages must be asked for one after another, so a long listing is split into ranges of keys.
    async fn list_below(&self, path: &Path) -> object_store::Result<Vec<ObjectMeta>> {
        let mut keys = self.objects.list(Some(path)).fuse();
        let mut found: Vec<_> = keys.by_ref().take(PAGE_KEYS).try_collect().await?;
        // Azure and S3's directory buckets don't list in the order of bytes.
        let is_ordered = !self.address.starts_with("az:") && found.iter().map(|it| &it.location).is_sorted();
        let cuts = match found.get(PAGE_KEYS - 1) {
            Some(last) if is_ordered => self.cuts(path, &last.location).await?,
            _ => Vec::new(),
        };
        let later = cuts.iter().map(|cut| self.objects.list_with_offset(Some(path), cut));
        let ranges = [keys.boxed()].into_iter().chain(later).enumerate().map(|(number, keys)| {
            let end = cuts.get(number);
            let within = move |object: &ObjectMeta| future::ready(Ok(end.is_none_or(|end| object.location <= *end)));
            keys.try_take_while(within).try_collect::<Vec<_>>()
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
        }
        folders.retain(|folder| folder > after);
        folders.sort_unstable();
        let stride = folders.len().div_ceil(CONCURRENT_LISTINGS).max(1);
        Ok(folders.into_iter().skip(stride - 1).step_by(stride).collect())
    }
}

/// The error itself, and then what caused it.
fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source())
}

/// `object_store` resumes a file whose body breaks off, but not a listing.
async fn resumed<T, F: Future<Output = object_store::Result<T>>>(list: impl Fn() -> F) -> object_store::Result<T> {
    let broke_off = |error: &object_store::Error| {
        let mut kinds = causes(error).filter_map(|cause| cause.downcast_ref::<HttpError>()).map(HttpError::kind);
        kinds.any(|kind| !matches!(kind, HttpErrorKind::Connect | HttpErrorKind::Timeout))
    };
    let (started, mut retries) = (Instant::now(), 0..RETRIES.max_retries);
    loop {
        match list().await {
            Err(error)
                if broke_off(&error) && started.elapsed() < RETRIES.retry_timeout / 2 && retries.next().is_some() => {}
            outcome => return outcome,
        }
    }
}
