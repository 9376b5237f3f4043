//! The host's side of `session.sh`: one connection that carries all of a Pod's files.

use std::io;

use bytes::BytesMut;
use kube::api::{AttachParams, AttachedProcess};
use tokio::io::{
    AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, SimplexStream, WriteHalf,
};

use super::{manifest::FILES, pod::Pod};
use crate::{
    target::launcher::{
        quote,
        stream::{Part, Stream},
    },
    trace::{FailureClass, NodeFailure},
};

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
    /// The connection ended.
    Lost,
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
        mut request: impl AsyncRead + Unpin,
        mut sink: impl AsyncWrite + Unpin,
    ) -> Result<(), SessionError> {
        if std::mem::replace(&mut self.is_out_of_step, true) {
            return Err(SessionError::Lost);
        }
        let send = async {
            let sent = tokio::io::copy(&mut request, &mut self.input).await;
            sent.map_err(|error| host_failure(&error))
        };
        // This runs beside the sending because only the output tells that the connection ended.
        let receive = async {
            let mut reply = Stream::new(self.marker.as_bytes());
            while reply.part != Part::End {
                let mut chunk = BytesMut::with_capacity(1 << 16);
                let Ok(1..) = self.output.read_buf(&mut chunk).await else {
                    return Err(SessionError::Lost);
                };
                // A sink that gave up has its own error to report.
                _ = sink.write_all(&reply.push(chunk.freeze())).await;
            }
            Ok(reply.exit_code)
        };
        let (_, ending) = tokio::try_join!(send, receive)?;
        self.is_out_of_step = false;

        let ending = String::from_utf8_lossy(&ending);
        let (code, errors) = ending.split_once(' ').unwrap_or_default();
        let class = match code {
            "0" => return Ok(()),
            _ if errors.contains("No space left on device") => FailureClass::DiskFull,
            _ => FailureClass::Infrastructure,
        };
        let message = format_args!("`tar` failed in the Pod with code {code}: {errors:?}");
        // The shell's code for a program that the image lacks.
        let may_pass = class == FailureClass::Infrastructure && code != "127";
        let failure = NodeFailure::new(class, message).transient(may_pass);
        Err(SessionError::Failed(failure))
    }
}

fn line<'a>(words: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(words.map(quote)).join(" ") + "\n"
}

fn host_failure(error: &io::Error) -> SessionError {
    SessionError::Failed(NodeFailure::infrastructure("reading the archive", error))
}
