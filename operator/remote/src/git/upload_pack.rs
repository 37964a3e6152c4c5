//! The client's side of `git-upload-pack`, in versions 2 and 0 of the protocol.
//!
//! becket has no objects to negotiate about, so a fetch is one request for one commit.

use std::collections::BTreeMap;
use std::path::Path;

use gix_packetline::blocking_io::encode;
use gix_packetline::decode::{self, Stream};
use gix_packetline::{BandRef, PacketLineRef};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::{http, ssh};
use crate::error::Error;
use crate::limits::{Downloaded, in_time};

const MAX_REFERENCES: usize = 200_000;

pub(super) enum Transport<'a> {
    Http(http::Transport<'a>),
    Ssh(ssh::Transport),
}

pub(crate) struct UploadPack<'a> {
    transport: Transport<'a>,
    received: Vec<u8>,
    /// How much of `received` has been read.
    read: usize,
    downloaded: Downloaded,
    /// In version 0 the server starts with its references. This is the first of them, without the capabilities.
    first_reference: Option<String>,
    has_unread_references: bool,
}

impl<'a> UploadPack<'a> {
    pub(super) async fn start(transport: Transport<'a>) -> Result<Self, Error> {
        let (received, read, downloaded) = Default::default();
        let mut server =
            Self { transport, received, read, downloaded, first_reference: None, has_unread_references: false };
        let mut first = server.text().await?;
        if first.as_ref().is_some_and(|line| line.starts_with("# service=")) {
            server.text().await?;
            first = server.text().await?;
        }
        let first = first.ok_or_else(|| Error::unavailable("the repository is empty"))?;
        let (reference, capabilities) = first.split_once('\0').unwrap_or((&first, ""));
        let (mut can_be_shallow, mut is_sha256) = (capabilities.contains("shallow"), capabilities.contains("=sha256"));
        if first == "version 2" {
            while let Some(line) = server.text().await? {
                can_be_shallow |= line.starts_with("fetch=") && line.contains("shallow");
                is_sha256 |= line == "object-format=sha256";
            }
        } else {
            (server.first_reference, server.has_unread_references) = (Some(reference.to_owned()), true);
        }
        match (is_sha256, can_be_shallow) {
            (true, _) => Err(Error::unavailable("the repository has SHA-256 object ids, and becket reads only SHA-1")),
            (false, false) => Err(Error::unavailable("the server does not offer shallow fetches")),
            (false, true) => Ok(server),
        }
    }

    /// The id of each reference whose full name starts with one of `prefixes`.
    pub async fn references(&mut self, prefixes: &[String]) -> Result<BTreeMap<String, String>, Error> {
        let mut line = match self.first_reference.clone() {
            Some(first) => Some(first),
            None => {
                self.command("ls-refs", prefixes.iter().map(|prefix| format!("ref-prefix {prefix}"))).await?;
                self.text().await?
            }
        };
        let mut references = BTreeMap::new();
        while let Some(text) = line {
            let mut words = text.split(' ');
            let is_wanted = |(_, name): &(&str, &str)| prefixes.iter().any(|prefix| name.starts_with(prefix));
            references
                .extend(words.next().zip(words.next()).filter(is_wanted).map(|(id, name)| (name.into(), id.into())));
            if references.len() > MAX_REFERENCES {
                return Err(Error::unavailable(format!("it has more than {MAX_REFERENCES} tags")));
            }
            line = self.text().await?;
        }
        self.has_unread_references = false;
        Ok(references)
    }

    /// Writes a pack with one commit, or with one tag and its commit.
    pub async fn fetch(&mut self, id: &str, pack: &Path) -> Result<(), Error> {
        if self.has_unread_references {
            self.references(&[]).await?;
        }
        if self.first_reference.is_some() {
            let want = format!("want {id} side-band-64k ofs-delta no-progress");
            let lines = [want.as_str(), "deepen 1", "", "done"];
            self.send(lines.map(|line| if line.is_empty() { PacketLineRef::Flush } else { text(line) })).await?;
        } else {
            let arguments = [&format!("want {id}"), "deepen 1", "ofs-delta", "no-progress", "done"];
            self.command("fetch", arguments.map(String::from)).await?;
        }
        while !matches!(self.text().await?.as_deref(), Some("packfile" | "NAK")) {}

        let mut file = BufWriter::with_capacity(1 << 17, tokio::fs::File::create_new(pack).await.map_err(Error::disk)?);
        while let Some(line) = self.line().await? {
            match PacketLineRef::Data(&line).decode_band().map_err(|_| not_git())? {
                BandRef::Data(data) => file.write_all(data).await.map_err(Error::disk)?,
                BandRef::Progress(_) => {}
                BandRef::Error(text) => return Err(Error::from_server(text)),
            }
        }
        file.flush().await.map_err(Error::disk)
    }

    pub async fn close(self) {
        if let Transport::Ssh(transport) = self.transport {
            // All that was wanted has arrived.
            let _ = in_time(transport.close()).await;
        }
    }

    /// For version 2.
    async fn command(&mut self, name: &str, arguments: impl IntoIterator<Item = String>) -> Result<(), Error> {
        let (command, arguments) = (format!("command={name}"), Vec::from_iter(arguments));
        let lines = [text(&command), PacketLineRef::Delimiter].into_iter().chain(arguments.iter().map(|one| text(one)));
        self.send(lines.chain([PacketLineRef::Flush]).collect::<Vec<_>>()).await
    }

    async fn send(&mut self, lines: impl IntoIterator<Item = PacketLineRef<'_>>) -> Result<(), Error> {
        let mut message = Vec::new();
        for line in lines {
            let written = match line {
                PacketLineRef::Data(text) => encode::text_to_write(text, &mut message),
                other => encode::write_packet_line(&other, &mut message),
            };
            written.map_err(Error::unavailable)?;
        }
        (self.received, self.read) = (Vec::new(), 0);
        match &mut self.transport {
            Transport::Http(transport) => in_time(transport.send(message)).await,
            Transport::Ssh(transport) => in_time(transport.send(message)).await,
        }
    }

    async fn text(&mut self) -> Result<Option<String>, Error> {
        Ok(self.line().await?.map(|line| String::from_utf8_lossy(&line).trim_end_matches('\n').to_owned()))
    }

    /// `None` at the end of a message or of a section.
    async fn line(&mut self) -> Result<Option<Vec<u8>>, Error> {
        loop {
            let unread = self.received.get(self.read..).unwrap_or_default();
            if let Stream::Complete { line, bytes_consumed } = decode::streaming(unread).map_err(|_| not_git())? {
                self.read += bytes_consumed;
                return match line.check_error() {
                    Some(error) => Err(Error::from_server(error.0)),
                    None => Ok(line.as_slice().map(<[u8]>::to_vec)),
                };
            }
            let chunk = match &mut self.transport {
                Transport::Http(transport) => in_time(transport.receive()).await?,
                Transport::Ssh(transport) => in_time(transport.receive()).await?,
            };
            let chunk = chunk.ok_or_else(|| Error::unavailable("the server's answer is cut off"))?;
            self.downloaded.add(&chunk)?;
            self.received.drain(..std::mem::take(&mut self.read));
            self.received.extend(chunk);
        }
    }
}

fn text(line: &str) -> PacketLineRef<'_> {
    PacketLineRef::Data(line.as_bytes())
}

fn not_git() -> Error {
    Error::unavailable("the server's answer is not in git's protocol")
}
