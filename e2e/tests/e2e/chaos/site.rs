//! One history: its namespace, its folder, and the model of what must still be there.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use becket_e2e::*;
use fastrand::Rng;

use super::input::{Data, Hazard, Input, POLICIES};

/// How the history ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// An order: the file goes, and then someone deletes the HelmChart.
    Uninstall,
    /// An order: an upgrade with `pruneData: true` drops the data.
    PruneData,
    /// No order: the same upgrade without that.
    Upgrade,
    /// No order: the HelmChart leaves its file.
    FilePrune,
}

/// What was in the cluster at the end of an earlier episode.
pub struct Backup {
    pub records: Vec<Value>,
    pub revisions: Vec<Value>,
    pub inputs: Vec<Value>,
}

/// What the slips of one episode have done.
#[derive(Default)]
pub struct Episode {
    /// Slips that amount to new input are allowed.
    pub may_change_input: bool,
    /// An upgrade may have happened, and generated another password.
    pub has_new_input: bool,
    /// Deleting the HelmChart is an order unless its file holds it, so after that the file is left alone.
    pub has_deleted_chart: bool,
    pub has_edited_port: bool,
    pub renamed: HashSet<&'static str>,
    /// The files that are not whole.
    pub damaged: HashSet<&'static str>,
}

pub struct Site {
    pub client: Client,
    pub random: Rng,
    pub input: Input,
    pub ending: Ending,
    pub episode: Episode,
    /// What has happened, for the message of a failure.
    pub story: Vec<String>,
    /// With its UID.
    pub data: Vec<(Data, String)>,
    pub password: String,
    pub backups: Vec<Backup>,
    /// The files that are under their second name.
    moved: HashSet<&'static str>,
    folder: PathBuf,
}

impl Site {
    pub fn new(t: &Test, seed: u64, prunes: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let common =
            [Hazard::Keep, Hazard::Namespace, Hazard::StatefulSet, Hazard::CustomResource, Hazard::OwnsForeignClaim];
        let mut hazards: Vec<_> = common.into_iter().filter(|_| random.bool()).collect();
        // A CRD costs the server more than all the rest.
        hazards.extend((seed % 8 == 3).then_some(Hazard::Crd));
        // Under --prune, becket may delete the HelmChart before the user does.
        let order = if prunes { Ending::PruneData } else { Ending::Uninstall };
        let ending = random.choice([order, Ending::PruneData, Ending::Upgrade, Ending::FilePrune]).unwrap();
        let (namespace, policy) = (t.name(&format!("{seed}-used")), POLICIES[seed as usize % POLICIES.len()]);
        let input = Input { namespace, policy, hazards, edition: 1, prunes_data: false, wants_data: true };
        let story = vec![format!("seed {seed}: failurePolicy {policy}, --prune {prunes}, {:?}", input.hazards)];
        Self::create(t, t.manifests(), input, random, ending, story)
    }

    /// The same input, in a namespace to which nothing has happened.
    pub fn fresh_copy(&self) -> Self {
        let input = Input { namespace: self.input.namespace.replace("-used", "-new"), ..self.input.clone() };
        let manifests = self.folder.parent().unwrap().to_owned();
        Self::create(&self.client, manifests, input, Rng::with_seed(0), self.ending, vec!["a fresh install".into()])
    }

    fn create(client: &Client, root: PathBuf, input: Input, random: Rng, ending: Ending, story: Vec<String>) -> Self {
        client.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": input.namespace}}));
        let (client, folder) = (client.at(&input.namespace), root.join(&input.namespace));
        fs::create_dir_all(folder.join("app/templates")).unwrap();
        let (data, password, backups, moved) = Default::default();
        let episode = Episode { has_new_input: true, ..Episode::default() };
        let site = Self { client, random, input, ending, episode, story, data, password, backups, moved, folder };
        // The chart comes first, or its templates would be taken for manifests.
        let (manifests, chart): (Vec<_>, Vec<_>) = site.files().into_iter().partition(|(name, _)| !name.contains('/'));
        chart.iter().chain(&manifests).for_each(|(name, text)| site.write(name, text));
        site
    }

    pub fn begin_episode(&mut self) {
        self.episode = Episode { may_change_input: self.random.bool(), ..Episode::default() };
    }

    pub fn files(&self) -> Vec<(&'static str, String)> {
        self.input.files().into_iter().map(|(name, text)| (name, self.client.fill(text))).collect()
    }

    pub fn text_of(&self, name: &str) -> String {
        self.files().into_iter().find(|(other, _)| *other == name).unwrap().1
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}{}.yaml", if self.moved.contains(name) { "-moved" } else { "" }))
    }

    /// In one step. Slips that leave half a file say so.
    pub fn write(&self, name: &str, text: &str) {
        let partial = self.folder.join(".partial");
        fs::write(&partial, text).unwrap();
        fs::rename(partial, self.path(name)).unwrap();
    }

    pub fn rename(&mut self, name: &'static str) {
        let from = self.path(name);
        if !self.moved.remove(name) {
            self.moved.insert(name);
        }
        // A file that has been removed has only its name changed.
        let _ = fs::rename(from, self.path(name));
    }

    /// Saves every file, in any order but for the one that shows the chart's edition.
    pub fn save_all(&mut self) {
        let mut files = self.files();
        let last = files.len() - 1;
        self.random.shuffle(&mut files[..last]);
        files.iter().for_each(|(name, text)| self.write(name, text));
    }

    pub fn make_whole_with_new_input(&mut self) {
        self.input.edition += 1;
        self.episode.has_new_input = true;
        self.story.push(format!("edition {} is saved", self.input.edition));
        self.save_all();
    }

    /// What becket has logged about this history.
    pub fn log(&self) -> String {
        let log = fs::read_to_string(self.folder.join("../../becket.log")).unwrap_or_default();
        log.lines().filter(|line| line.contains(&self.input.namespace)).map(|line| format!("\n{line:.400}")).collect()
    }

    pub fn told(&self) -> String {
        format!("in {}, after:\n  {}", self.input.namespace, self.story.join("\n  "))
    }
}
