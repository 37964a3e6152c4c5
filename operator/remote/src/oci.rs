//! Fetches what `flux push artifact` or `oras push` has put in a registry.

mod archive;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use becket_source::{Descriptor, Registry, next_chunk};
use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use crate::checkout::{Checkout, within};
use crate::error::Error;
use crate::limits::{Downloaded, MAX_ENTRIES, in_time, too_many_entries};
use crate::revision::Tip;
use crate::signers::Signers;
use crate::versions::{self, Last};

const TITLE: &str = "org.opencontainers.image.title";
const IS_DIRECTORY: &str = "io.deis.oras.content.unpack";

pub(crate) struct Layer {
    /// The file that it was downloaded to.
    blob: PathBuf,
    content: Content,
}

enum Content {
    /// A gzipped tar, with what is taken off the start of its paths.
    Archive(PathBuf),
    /// One bare file, with its path.
    File(PathBuf),
}

pub(crate) async fn tip(registry: &mut Registry<'_>, reference: &str, last: Last<'_>) -> Result<Tip, Error> {
    if reference.starts_with("sha256:") {
        return Ok(Tip { name: String::new(), id: reference.into() });
    }
    let name = match versions::range(reference) {
        Some(_) => {
            let tags = in_time(registry.tags()).await?;
            versions::choose(reference, &tags.iter().map(String::as_str).collect::<Vec<_>>(), last)?.to_owned()
        }
        None => reference.to_owned(),
    };
    let digest = match in_time(registry.head(&name)).await? {
        Some(digest) => digest,
        None => in_time(registry.manifest(&name)).await?.0,
    };
    Ok(Tip { name, id: format!("sha256:{digest}") })
}

/// The signature covers the manifest's digest, and the manifest covers those of the layers.
pub(crate) async fn download(
    registry: &mut Registry<'_>,
    tip: &Tip,
    signers: Option<&Signers>,
    folder: &Path,
) -> Result<Vec<Layer>, Error> {
    // This is no lasting refusal, as an artifact is signed after it is pushed.
    if let Some(signers) = signers {
        in_time(registry.verify(&signers.cosign, tip.id.trim_start_matches("sha256:"))).await?;
    }
    let descriptors = in_time(registry.manifest(&tip.id)).await?.1.layers;
    if descriptors.len() > MAX_ENTRIES {
        return Err(too_many_entries());
    }
    let (mut layers, mut downloaded) = (Vec::new(), Downloaded::default());
    for (index, descriptor) in descriptors.iter().enumerate() {
        let layer = Layer { blob: folder.join(index.to_string()), content: content(descriptor, descriptors.len())? };
        download_blob(registry, descriptor, &layer.blob, &mut downloaded).await?;
        layers.push(layer);
    }
    Ok(layers)
}

pub(crate) fn unpack(layers: &[Layer], checkout: &mut Checkout) -> Result<(), Error> {
    layers.iter().try_for_each(|Layer { blob, content }| match content {
        Content::Archive(start) => archive::unpack(File::open(blob).map_err(Error::disk)?, start, checkout),
        Content::File(path) => {
            checkout.file(path, blob.metadata().map_err(Error::disk)?.len(), || fs::read(blob).map_err(Error::disk))
        }
    })
}

fn content(descriptor: &Descriptor, layer_count: usize) -> Result<Content, Error> {
    let (title, media_type) = (descriptor.annotation(TITLE), &descriptor.media_type);
    let is_directory = descriptor.annotation(IS_DIRECTORY) == Some("true");
    match title {
        // oras starts each path with the directory's name. A directory that is pushed alone is the whole tree.
        Some(title) if is_directory && layer_count == 1 => Ok(Content::Archive(within(title.as_ref())?)),
        _ if is_directory || media_type.ends_with("tar+gzip") || media_type.ends_with("tar.gzip") => {
            Ok(Content::Archive(PathBuf::new()))
        }
        Some(title) => Ok(Content::File(title.into())),
        None => {
            Err(Error::refused(format!("a layer of type {media_type:?} is neither a gzipped tar nor a named file")))
        }
    }
}

async fn download_blob(
    registry: &mut Registry<'_>,
    descriptor: &Descriptor,
    path: &Path,
    downloaded: &mut Downloaded,
) -> Result<(), Error> {
    let promised = descriptor.sha256().ok_or_else(|| Error::refused("a layer's digest is not a SHA-256"))?;
    let mut response = in_time(registry.blob(&promised)).await?;
    let (mut file, mut hash) = (tokio::fs::File::create_new(path).await.map_err(Error::disk)?, Sha256::new());
    while let Some(chunk) = in_time(next_chunk(&mut response)).await? {
        downloaded.add(&chunk)?;
        hash.update(&chunk);
        file.write_all(&chunk).await.map_err(Error::disk)?;
    }
    file.flush().await.map_err(Error::disk)?;
    match HEXLOWER.encode(&hash.finalize()) == promised {
        true => Ok(()),
        false => Err(Error::unavailable(format!("the layer sha256:{promised} does not match its digest"))),
    }
}
