//! The files that take a process's output.

use std::{
    fs::{self, File},
    io::{self, Write},
    panic::resume_unwind,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        mpsc::{self, SyncSender, TrySendError},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use super::output::Listener;
use crate::{
    locked,
    trace::{FailureClass, NodeFailure, Stage},
};

/// A process that is stuck printing fails alone, before it fills the disk under the whole run.
const LONGEST: u64 = 4 << 30;

/// From this size on a log gets a thread, so that writing it and decoding it overlap.
const LARGE: u64 = 8 << 20;

/// A file that is made when there is first something to put in it.
pub(super) struct Log {
    path: PathBuf,
    file: Option<File>,
    writer: Option<Writer>,
    length: u64,
}

impl Log {
    pub(super) fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            writer: None,
            length: 0,
        }
    }

    /// Only [`flush`](Self::flush) tells whether the last bytes were written.
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), NodeFailure> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.length += bytes.len() as u64;
        if self.length > LONGEST {
            let message = format_args!("it printed more than {} GiB", LONGEST >> 30);
            return Err(NodeFailure::new(FailureClass::Limit, message));
        }
        match &self.writer {
            Some(writer) if writer.send(bytes) => Ok(()),
            Some(_) => self.flush(),
            None => self.append(bytes).map_err(|error| self.failure(&error)),
        }
    }

    pub(super) fn pass(
        &mut self,
        bytes: &[u8],
        listener: &mut dyn Listener,
    ) -> Result<(), NodeFailure> {
        self.write(bytes)?;
        listener.hear(bytes)
    }

    /// Returns once all is in the file.
    pub(super) fn flush(&mut self) -> Result<(), NodeFailure> {
        let written = self.writer.take().map_or(Ok(()), Writer::finish);
        written.map_err(|error| self.failure(&error))
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut file = match self.file.take() {
            Some(file) => file,
            None => {
                self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
                File::options().create(true).append(true).open(&self.path)?
            }
        };
        file.write_all(bytes)?;
        if self.length < LARGE {
            self.file = Some(file);
        } else {
            self.writer = Some(Writer::start(file)?);
        }
        Ok(())
    }

    fn failure(&self, error: &io::Error) -> NodeFailure {
        let doing = format_args!("writing {}", self.path.display());
        NodeFailure::infrastructure(doing, error).at(Stage::Runner)
    }
}

/// An attempt that failed has its whole log too by the time that it is recorded.
impl Drop for Log {
    fn drop(&mut self) {
        _ = self.flush();
    }
}

/// A thread that writes a file, about 4 MiB behind at most.
struct Writer {
    pending: Arc<Mutex<Vec<u8>>>,
    /// Each ring makes the thread write all that is pending.
    bell: SyncSender<()>,
    thread: JoinHandle<io::Result<()>>,
}

impl Writer {
    const MOST_PENDING: usize = 4 << 20;

    fn start(mut file: File) -> io::Result<Self> {
        let (pending, (bell, rings)) = (Arc::default(), mpsc::sync_channel(1));
        let (shared, mut taken) = (Arc::clone(&pending), Vec::new());
        let thread = thread::Builder::new().spawn(move || {
            for () in rings {
                // More gathers meanwhile. Being woken for each piece would cost more than writing it.
                thread::sleep(Duration::from_millis(2));
                std::mem::swap(&mut *locked(&shared), &mut taken);
                file.write_all(&taken)?;
                taken.clear();
            }
            Ok(())
        })?;
        Ok(Self {
            pending,
            bell,
            thread,
        })
    }

    /// Returns `false` if the thread has met an error.
    fn send(&self, bytes: &[u8]) -> bool {
        let mut pending = locked(&self.pending);
        pending.extend_from_slice(bytes);
        let must_wait = pending.len() > Self::MOST_PENDING;
        drop(pending);
        if must_wait {
            self.bell.send(()).is_ok()
        } else {
            self.bell.try_send(()) != Err(TrySendError::Disconnected(()))
        }
    }

    fn finish(self) -> io::Result<()> {
        drop(self.bell);
        self.thread
            .join()
            .unwrap_or_else(|panic| resume_unwind(panic))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_past_the_limit_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let mut log = Log::new(directory.path().join("log"));
        log.length = LONGEST - 5;
        log.write(b"12345").unwrap();
        assert_eq!(
            log.write(b"6").unwrap_err().to_string(),
            "limit: it printed more than 4 GiB"
        );
        assert_eq!(fs::read(&log.path).unwrap(), b"12345");
    }

    #[test]
    fn a_large_log_keeps_its_order_across_flushes() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("log");
        let (mut log, mut expected) = (Log::new(path.clone()), Vec::new());
        for byte in 0..200 {
            let piece = vec![byte; 100_000];
            log.write(&piece).unwrap();
            expected.extend(piece);
            if byte == 150 {
                log.flush().unwrap();
            }
        }
        drop(log);
        assert!(fs::read(path).unwrap() == expected);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_thread_reports_a_full_disk() {
        let mut log = Log::new("/dev/full".into());
        log.writer = Some(Writer::start(File::create(&log.path).unwrap()).unwrap());
        log.write(b"lost").unwrap();
        assert_eq!(log.flush().unwrap_err().class, FailureClass::DiskFull);
    }
}
