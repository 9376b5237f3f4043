//! The host's side of `session.sh`: one connection that carries all of a Pod's files.

use std::{
    io,
    sync::atomic::{AtomicBool, Ordering},
};

use bytes::BytesMut;
use kube::api::{AttachParams, AttachedProcess};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, SimplexStream, WriteHalf},
    time::timeout,
};
use tokio_util::io::InspectReader;

use super::{
    manifest::FILES,
    pod::{Pod, TIME_TO_ANSWER},
};
use crate::{
    target::launcher::{
        quote,
        stream::{Part, Stream},
    },
    trace::{FailureClass, NodeFailure},
};

/// The most that follows the end of an archive. `tar` pads it to 10 KiB.
const LONGEST_PADDING: usize = 1 << 20;

/// The Pod ends by itself once this is dropped or its connection is lost.
pub struct Session {
    input: WriteHalf<SimplexStream>,
    output: ReadHalf<SimplexStream>,
    marker: String,
    /// A request was begun and its reply was not read to the end.
    is_out_of_step: bool,
    _process: AttachedProcess,
}

pub enum SessionError {
    /// The connection ended, or nothing moved on it for too long.
    Lost,
    /// The reply's reader gave up, and has its own error to report.
    Unread,
    /// The request failed.
    Failed(NodeFailure),
}

impl Session {
    pub async fn open(pod: &Pod) -> Result<Self, NodeFailure> {
        let marker = format!("{:032x}", fastrand::u128(..));
        let command = ["/bin/sh", "-c", include_str!("session.sh"), "sh", &marker];
        let streams = AttachParams::default().stdin(true).stderr(false);
        let mut process = pod.exec(FILES, &command, streams).await?;
        Ok(Self {
            input: process.stdin().expect("stdin was asked for"),
            output: process.stdout().expect("stdout was asked for"),
            marker,
            is_out_of_step: false,
            _process: process,
        })
    }

    /// Unpacks an archive of `length` bytes at the root, in place of whatever is at `paths`.
    pub async fn put(
        &mut self,
        archive: impl AsyncRead + Unpin,
        length: u64,
        paths: &[String],
    ) -> Result<(), SessionError> {
        let length = length.to_string();
        let paths = paths.iter().map(String::as_str);
        let words = ["put", &length].into_iter().chain(paths);
        let request = line(words);
        self.request(request.as_bytes().chain(archive), tokio::io::sink())
            .await
    }

    /// Writes an archive of `paths` in `directory`, or of all of it, to `archive`.
    pub async fn get(
        &mut self,
        directory: &str,
        paths: &[&str],
        archive: impl AsyncWrite + Unpin,
    ) -> Result<(), SessionError> {
        let request = line(["get", directory].iter().chain(paths).copied());
        self.request(request.as_bytes(), archive).await
    }

    /// Succeeds only if the whole reply arrived, which its last marker shows.
    async fn request(
        &mut self,
        request: impl AsyncRead + Unpin,
        mut sink: impl AsyncWrite + Unpin,
    ) -> Result<(), SessionError> {
        if std::mem::replace(&mut self.is_out_of_step, true) {
            return Err(SessionError::Lost);
        }
        let has_sent = AtomicBool::new(false);
        let mut request = InspectReader::new(request, |_| has_sent.store(true, Ordering::Relaxed));
        let send = async {
            let sent = tokio::io::copy(&mut request, &mut self.input).await;
            sent.map_err(|error| host_failure(&error))
        };
        // This runs beside the sending because only the output tells that the connection ended.
        let receive = async {
            let (mut reply, mut unread) = (Stream::new(self.marker.as_bytes()), 0);
            while reply.part != Part::End {
                let mut chunk = BytesMut::with_capacity(1 << 16);
                match timeout(TIME_TO_ANSWER, self.output.read_buf(&mut chunk)).await {
                    Ok(Ok(1..)) => {}
                    Err(_silent) if has_sent.swap(false, Ordering::Relaxed) => continue,
                    _ => return Err(SessionError::Lost),
                }
                let piece = reply.push(chunk.freeze());
                if sink.write_all(&piece).await.is_err() {
                    unread += piece.len();
                }
                if unread > LONGEST_PADDING {
                    return Err(SessionError::Unread);
                }
            }
            Ok(reply.exit_code)
        };
        let (_, ending) = tokio::try_join!(send, receive)?;
        self.is_out_of_step = false;

        let ending = String::from_utf8_lossy(&ending);
        let (code, errors) = ending.split_once(' ').unwrap_or_default();
        if code == "0" {
            return Ok(());
        }
        let message = format_args!("`tar` failed in the Pod with code {code}: {errors:?}");
        // Another Pod may find room on a disk, but not a program that the image lacks.
        let failure =
            NodeFailure::new(FailureClass::Infrastructure, message).transient(code != "127");
        Err(SessionError::Failed(failure))
    }
}

fn line<'a>(words: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(words.map(quote)).join(" ") + "\n"
}

fn host_failure(error: &io::Error) -> SessionError {
    SessionError::Failed(NodeFailure::infrastructure("reading the archive", error))
}
