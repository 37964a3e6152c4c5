//! Fills a vendor store with the charts that are asked for.

use std::collections::BTreeSet;
use std::time::Duration;

use parking_lot::Mutex;

use crate::archive::Archive;
use crate::error::Error;
use crate::fetcher::Fetcher;
use crate::request::Request;
use crate::vendor::{Pin, VendorStore};

/// Reads a chart's name and version.
type Describe = fn(&Archive) -> Result<(String, String), String>;

pub struct Vendoring {
    store: VendorStore,
    fetcher: Fetcher,
    describe: Describe,
    /// Whether a pin may move to what its source offers now.
    updates: bool,
    earlier: Vec<Pin>,
    /// The pins of the charts that have been asked for.
    used: Mutex<Vec<Pin>>,
}

impl Vendoring {
    /// `fetcher` must have no store of its own.
    pub fn new(store: VendorStore, fetcher: Fetcher, updates: bool, describe: Describe) -> Result<Self, Error> {
        let earlier = if store.has_lock() { store.pins()? } else { Vec::new() };
        Ok(Self { store, fetcher, describe, updates, earlier, used: Mutex::default() })
    }

    /// As `Fetcher::fetch`. What the store lacks is added to it.
    pub async fn fetch(&self, request: &Request) -> Result<Archive, Error> {
        let wanted = Pin::of(request);
        let is_for = |pin: &&Pin| pin.is_for(&wanted);
        let of_this_run = self.used.lock().iter().find(is_for).cloned();
        let pinned = of_this_run.or_else(|| self.earlier.iter().find(is_for).filter(|_| !self.updates).cloned());
        // A tenant gets a private chart only once its own request has fetched that chart.
        let usable = pinned.as_ref().filter(|pin| pin.admits(request));
        let (mut pin, archive) = match usable.and_then(|pin| Some((pin.clone(), self.store.read(pin, request).ok()?))) {
            Some(held) => held,
            None => self.download(request, pinned).await?,
        };
        let mut used = self.used.lock();
        let same: Vec<_> = used.extract_if(.., |other| other.is_for(&wanted)).collect();
        pin.private &= same.iter().all(|other| other.private);
        let of_others = same.iter().chain(self.earlier.iter().filter(is_for)).flat_map(|other| &other.tenants);
        pin.tenants.extend(of_others.chain(&request.tenant).cloned());
        pin.tenants.retain(|_| pin.private);
        used.push(pin);
        Ok(archive)
    }

    /// Writes the lock file, and returns a line for each pin that has changed.
    pub fn finish(self, removes_unused: bool) -> Result<Vec<String>, Error> {
        let mut pins = BTreeSet::from_iter(self.used.into_inner());
        let describe = |pin: &Pin| match self.earlier.iter().find(|old| old.is_for(pin)) {
            None => Some(format!("added {pin}: {}", pin.version)),
            Some(old) if old.digest != pin.digest => Some(format!("updated {pin}: {} to {}", old.version, pin.version)),
            Some(_) => None,
        };
        let mut changes: Vec<_> = pins.iter().filter_map(describe).collect();
        let unused: Vec<_> = self.earlier.iter().filter(|old| !pins.iter().any(|pin| pin.is_for(old))).collect();
        match removes_unused {
            true => changes.extend(unused.iter().map(|pin| format!("removed {pin}"))),
            false => pins.extend(unused.into_iter().cloned()),
        }
        self.store.write_lock(&pins, &self.earlier).map(|()| changes)
    }

    /// With a pin, this only puts back a file that is missing or corrupt.
    async fn download(&self, request: &Request, pinned: Option<Pin>) -> Result<(Pin, Archive), Error> {
        let at_pin = pinned.as_ref().filter(|_| !request.is_pinned()).and_then(|pin| request.at_version(&pin.version));
        let asked = at_pin.as_ref().unwrap_or(request);
        let archive = self.fetcher.fetch(asked, Duration::MAX).await?;
        let ((name, version), digest) =
            ((self.describe)(&archive).map_err(Error::invalid)?, format!("sha256:{}", archive.digest));
        if let Some(pin) = pinned.filter(|pin| pin.digest != digest) {
            let cause = format!("the source now has {digest} for {pin}, and the lock file pins {}", pin.digest);
            return Err(Error::invalid(format!("{cause}; --update takes the new one")));
        }
        let signed = match self.fetcher.signatures(asked).await {
            // Some registries refuse a request for a signature that does not exist.
            Err(_) if request.verify_keys.is_none() => None,
            signed => signed?,
        };
        let private = request.has_login() || (request.uses_mirror_logins && self.fetcher.has_mirror_logins());
        let pin = Pin { name, version, digest, private, ..Pin::of(request) };
        self.store.write(&pin, &archive, signed.as_ref())?;
        // The registry may have moved its tag between the archive and the signatures.
        self.store.read(&pin, request).map(|archive| (pin, archive))
    }
}
