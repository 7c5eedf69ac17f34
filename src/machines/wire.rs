//! Puts messages on a byte stream, and reads them from it.
//!
//! A frame is one line of JSON, followed by the bytes of up to two attachments whose sizes the line gives. An
//! empty line is a heartbeat, which each side sends when it has nothing else to say, since a cut link is silent.

use std::fs::File;
use std::io::{self, BufRead, BufWriter, Read, Seek, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use fleet_model::limits;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const HEARTBEAT: Duration = Duration::from_secs(2);

pub struct Frame<M> {
    pub message: M,
    /// A git pack.
    pub pack: Option<File>,
    /// A tar archive.
    pub files: Option<File>,
}

impl<M> From<M> for Frame<M> {
    fn from(message: M) -> Self {
        Self { message, pack: None, files: None }
    }
}

#[derive(Serialize, Deserialize)]
struct Header<M> {
    message: M,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pack: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    files: Option<u64>,
}

/// Writes each frame that arrives, and heartbeats in between, until the channel or the stream closes.
pub fn write_all<M: Serialize>(frames: &Receiver<Frame<M>>, stream: impl Write) -> io::Result<()> {
    let mut stream = BufWriter::new(stream);
    loop {
        match frames.recv_timeout(HEARTBEAT) {
            Ok(frame) => write(frame, &mut stream)?,
            Err(RecvTimeoutError::Timeout) => stream.write_all(b"\n")?,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        stream.flush()?;
    }
}

fn write<M: Serialize>(frame: Frame<M>, stream: &mut impl Write) -> io::Result<()> {
    let size = |file: &Option<File>| file.as_ref().map(|it| it.metadata().map(|it| it.len()));
    let (pack, files) = (size(&frame.pack).transpose()?, size(&frame.files).transpose()?);
    serde_json::to_writer(&mut *stream, &Header { message: frame.message, pack, files })?;
    stream.write_all(b"\n")?;
    for mut file in frame.pack.into_iter().chain(frame.files) {
        file.rewind()?;
        io::copy(&mut file, stream)?;
    }
    Ok(())
}

/// Reads the next frame, with its attachments in temporary files. `None` if the stream has ended.
pub fn read<M: DeserializeOwned>(stream: &mut impl BufRead) -> io::Result<Option<Frame<M>>> {
    let mut line = b"\n".to_vec();
    while line == b"\n" {
        line.clear();
        stream.take(limits::FRAME as u64).read_until(b'\n', &mut line)?;
    }
    if line.last() != Some(&b'\n') {
        let is_cut = line.len() < limits::FRAME;
        return if is_cut { Ok(None) } else { Err(too_large("a message", limits::FRAME as u64)) };
    }
    let Header { message, pack, files } = serde_json::from_slice(&line)?;
    let pack = pack.map(|size| read_attachment(stream, size)).transpose()?;
    let files = files.map(|size| read_attachment(stream, size)).transpose()?;
    Ok(Some(Frame { message, pack, files }))
}

fn read_attachment(stream: &mut impl Read, size: u64) -> io::Result<File> {
    if size > limits::TRANSFER {
        return Err(too_large("a transfer", limits::TRANSFER));
    }
    let mut file = tempfile::tempfile()?;
    if io::copy(&mut stream.take(size), &mut file)? < size {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    file.rewind().map(|()| file)
}

fn too_large(what: &str, limit: u64) -> io::Error {
    io::Error::other(format!("{what} is over the limit of {} MiB", limit >> 20))
}

/// Remembers when bytes last passed through the streams that it watches.
#[derive(Clone)]
pub struct Activity(Arc<Mutex<Instant>>);

impl Activity {
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub fn silence(&self) -> Duration {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).elapsed()
    }

    pub fn note(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    pub fn watch<R: Read>(&self, stream: R) -> Watched<R> {
        Watched { stream, activity: self.clone() }
    }
}

pub struct Watched<R> {
    stream: R,
    activity: Activity,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|_| self.activity.note())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attachment(bytes: &[u8]) -> Option<File> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        Some(file)
    }

    fn two_frames() -> Vec<u8> {
        let mut stream = b"\n\n".to_vec();
        let first = Frame { message: "a\nb", pack: attachment(b"\n\0"), files: attachment(b"{}") };
        write(first, &mut stream).unwrap();
        write(Frame::from("c"), &mut stream).unwrap();
        stream
    }

    #[test]
    fn frames_arrive_whole_between_heartbeats() {
        let bytes = two_frames();
        let mut stream = &bytes[..];
        let first = read::<String>(&mut stream).unwrap().unwrap();
        assert_eq!(first.message, "a\nb");
        assert_eq!(io::read_to_string(first.pack.unwrap()).unwrap(), "\n\0");
        assert_eq!(io::read_to_string(first.files.unwrap()).unwrap(), "{}");
        assert_eq!(read::<String>(&mut stream).unwrap().unwrap().message, "c");
        assert!(read::<String>(&mut stream).unwrap().is_none());
    }

    #[test]
    fn no_part_of_a_frame_passes_for_the_whole() {
        let bytes = two_frames();
        let end_of_first = bytes.len() - br#"{"message":"c"}"#.len() - 1;
        for cut in 0..end_of_first {
            assert!(!matches!(read::<String>(&mut &bytes[..cut]), Ok(Some(_))), "cut at {cut}");
        }
    }

    #[test]
    fn an_attachment_over_the_limit_is_refused_before_it_is_read() {
        let header = format!("{{\"message\":\"\",\"pack\":{}}}\n", limits::TRANSFER + 1);
        let error = read::<String>(&mut header.as_bytes().chain(io::BufReader::new(io::repeat(0))));
        assert!(error.err().unwrap().to_string().contains("over the limit"));
    }
}
