//! The flags of `helm template` that becket takes without acting on them, and those that it refuses.

use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

/// These matter only to an install, or ask for what becket does anyway.
const IGNORED_SWITCHES: &str = "atomic create-namespace dependency-update disable-openapi-validation force \
    force-conflicts force-replace hide-notes kube-insecure-skip-tls-verify render-subchart-notes replace \
    rollback-on-failure server-side skip-crds take-ownership wait wait-for-jobs";
const IGNORED_OPTIONS: &str = "burst-limit color colour content-cache description keyring kube-apiserver \
    kube-as-group kube-as-user kube-ca-file kube-tls-server-name kube-token qps repository-cache timeout";

const NO_CLUSTER: &str = "`becket template` never contacts a cluster; use `becket check` or `becket diff`";
const NO_PROGRAM: &str = "becket runs no other program; use a HelmChart's `patches`, or pipe the output";
/// Each flag, whether it takes a value, and why becket lacks it.
const REFUSED: [(&str, bool, &str); 5] = [
    ("validate", false, NO_CLUSTER),
    ("post-renderer", true, NO_PROGRAM),
    ("post-renderer-args", true, NO_PROGRAM),
    ("verify", false, "becket does not read provenance files; run `helm verify` on the archive first"),
    ("enable-dns", false, "a chart could send its values to any name server, so `getHostByName` finds nothing"),
];

pub(super) struct HelmFlags;

impl FromArgMatches for HelmFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let value = |name| matches.get_one::<String>(name).map(String::as_str);
        let asks_server = value("dry-run").filter(|mode| *mode == "server").map(|_| ("dry-run=server", NO_CLUSTER));
        let given = REFUSED.iter().find(|(name, ..)| value(name).is_some_and(|value| !matches!(value, "false" | "")));
        match given.map(|(name, _, why)| (*name, *why)).or(asks_server) {
            Some((name, why)) => {
                Err(clap::Error::raw(ErrorKind::UnknownArgument, format!("--{name} is not supported: {why}\n")))
            }
            None => Ok(Self),
        }
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(drop)
    }
}

impl Args for HelmFlags {
    fn augment_args(command: Command) -> Command {
        let option = |name| Arg::new(name).long(name).hide(true);
        let switch = |name| option(name).num_args(0..=1).require_equals(true).default_missing_value("true");
        let refused =
            |(name, takes_value, _)| if takes_value { option(name).allow_hyphen_values(true) } else { switch(name) };
        command
            .args(IGNORED_SWITCHES.split_whitespace().map(switch))
            .args(IGNORED_OPTIONS.split_whitespace().map(option))
            .args([switch("generate-name").short('g'), option("labels").short('l')])
            .arg(switch("dry-run").value_parser(["client", "true", "server"]))
            .args(REFUSED.map(refused))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
