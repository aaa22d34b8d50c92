//! What Linux tells of the server's process.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::Server;

impl Server {
    fn entries(&self, folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
        fs::read_dir(format!("/proc/{}/{folder}", self.process.id())).unwrap().flatten().map(|entry| entry.path())
    }

    /// Whether, for a while, no thread wants a CPU at any look.
    pub fn is_idle(&self) -> bool {
        let runs = |thread: PathBuf| fs::read_to_string(thread.join("stat")).is_ok_and(|state| state.contains(") R "));
        (0..10).all(|_| {
            std::thread::sleep(Duration::from_millis(5));
            !self.entries("task").any(runs)
        })
    }

    /// Sockets too.
    pub fn open_files(&self) -> Vec<PathBuf> {
        self.entries("fd").filter_map(|handle| handle.read_link().ok()).collect()
    }

    /// `field` is `VmRSS` for now, or `VmHWM` for the peak.
    pub fn resident_bytes(&self, field: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        status.split_once(field).unwrap().1.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    }
}
