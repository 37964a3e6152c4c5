//! A cluster's version, APIs and schemas, as a file.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use becket_apply::in_parallel;
use becket_cluster::{AdminClient, Discovery, Kind};
use becket_openapi::Definitions;
use becket_semver::Version;
use flate2::read::GzDecoder;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const MOST_MEBIBYTES: u64 = 256;

/// What `becket snapshot` prints on a plain API server of each minor version, oldest first. `hack/schemas` writes them.
const BUILT_IN: [(u64, &[u8]); 6] = [
    (29, include_bytes!("../schemas/1.29.json.gz")),
    (30, include_bytes!("../schemas/1.30.json.gz")),
    (31, include_bytes!("../schemas/1.31.json.gz")),
    (32, include_bytes!("../schemas/1.32.json.gz")),
    (33, include_bytes!("../schemas/1.33.json.gz")),
    (34, include_bytes!("../schemas/1.34.json.gz")),
];

/// This is a stored format. It holds none of the cluster's objects.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    format: u32,
    kube_version: String,
    api_versions: BTreeSet<String>,
    kinds: Vec<Kind>,
    pub(crate) definitions: Definitions,
    /// It lists a real cluster's CRDs, so a kind that it lacks is not served.
    #[serde(skip)]
    pub(crate) is_of_cluster: bool,
    /// Set if the built-in schemas are those of another minor version than the one that was asked for.
    #[serde(skip)]
    pub(crate) schemas_version: Option<String>,
}

impl Snapshot {
    pub async fn take(client: &AdminClient) -> Result<Self, becket_cluster::Error> {
        let discovery = Discovery::read(client).await?;
        // Its kinds would seem not to exist.
        if let Some(group) = discovery.unavailable_groups().first() {
            return Err(becket_cluster::Error::GroupUnavailable(group.clone()));
        }
        let served: Vec<_> =
            discovery.kinds().map(|kind| &kind.api_version).collect::<BTreeSet<_>>().into_iter().collect();
        let mut definitions = Definitions::default();
        // The documents are large, so only a few are held at a time.
        for some in served.chunks(8) {
            for document in in_parallel(some.iter().map(|api_version| client.openapi(api_version)).collect()).await {
                definitions.add(&document?.unwrap_or_default());
            }
        }
        Ok(Self {
            format: FORMAT,
            kube_version: discovery.kube_version.clone(),
            api_versions: discovery.api_versions().clone(),
            kinds: discovery.kinds().cloned().collect(),
            definitions,
            is_of_cluster: true,
            schemas_version: None,
        })
    }

    pub fn read(path: &Path) -> Result<Self, String> {
        let read = || {
            let mut bytes = Vec::new();
            let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
            file.take((MOST_MEBIBYTES << 20) + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
            if bytes.len() as u64 > MOST_MEBIBYTES << 20 {
                return Err(format!("larger than the limit of {MOST_MEBIBYTES} MiB"));
            }
            Self::parse(&becket_yaml::decode_text(&bytes).map_err(|error| error.to_string())?)
        };
        read()
            .map(|snapshot| Self { is_of_cluster: true, ..snapshot })
            .map_err(|cause| format!("{}: {cause}", path.display()))
    }

    /// A plain cluster of this version, or of the newest that becket has schemas for.
    pub fn built_in(kube_version: Option<&str>) -> Result<Self, String> {
        let parse = |text: &str| {
            Version::parse(text).map_err(|_| format!("--kube-version: write it as 1.34 or v1.34.3+k3s1, not {text:?}"))
        };
        let wanted = kube_version.map(parse).transpose()?;
        let distance = |minor: u64| wanted.as_ref().map_or(u64::MAX - minor, |wanted| wanted.minor().abs_diff(minor));
        let (minor, packed) = BUILT_IN.into_iter().min_by_key(|(minor, _)| distance(*minor)).unwrap_or_default();
        let mut text = String::new();
        GzDecoder::new(packed).read_to_string(&mut text).map_err(|error| error.to_string())?;
        let mut snapshot = Self::parse(&text)?;
        if let Some(wanted) = wanted {
            snapshot.schemas_version = (wanted.minor() != minor).then(|| format!("1.{minor}"));
            snapshot.kube_version = format!("v{wanted}");
        }
        Ok(snapshot)
    }

    fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        // The parser's own message may quote the file, which may be a kubeconfig that was named by mistake.
        let invalid =
            |error: serde_json::Error| format!("line {}: this is not what `becket snapshot` prints", error.line());
        let text = text.trim_start_matches('\u{FEFF}');
        match serde_json::from_str(text).map_err(invalid)? {
            Head { format: FORMAT } => serde_json::from_str(text).map_err(invalid),
            Head { format } => Err(format!("the snapshot has format {format}, and needs a newer becket")),
        }
    }

    /// The cluster as becket would find it, once it has installed its own CRDs.
    pub(crate) fn discovery(&self) -> Discovery {
        let mut discovery = Discovery::new(self.kube_version.clone(), self.kinds.clone(), self.api_versions.clone());
        becket_api::crds().iter().for_each(|crd| discovery.add_defined(crd));
        discovery
    }
}
