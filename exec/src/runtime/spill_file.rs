//! A temporary file. It has no name, so it ends with its last user, or with the process.

use std::fs::File;
use std::io::Result;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A file system frees only whole blocks.
const BLOCK_BYTES: u64 = 4096;

pub struct SpillFile {
    file: File,
    end: AtomicU64,
}

impl SpillFile {
    pub fn create(folder: &Path) -> Result<SpillFile> {
        Ok(SpillFile { file: tempfile::tempfile_in(folder)?, end: AtomicU64::new(0) })
    }

    /// Whole blocks that nothing else uses.
    pub fn allot(&self, bytes: u64) -> Range<u64> {
        let length = bytes.next_multiple_of(BLOCK_BYTES);
        let start = self.end.fetch_add(length, Relaxed);
        start..start + length
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.file.write_all_at(bytes, offset)
    }

    pub fn read(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        self.file.read_exact_at(bytes, offset)
    }

    /// Where the file system cannot do that, the space is freed with the file.
    pub fn free(&self, blocks: &Range<u64>) {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{FallocateFlags as Flags, fallocate};
            let _ =
                fallocate(&self.file, Flags::PUNCH_HOLE | Flags::KEEP_SIZE, blocks.start, blocks.end - blocks.start);
        }
    }
}
