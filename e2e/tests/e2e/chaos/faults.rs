//! What happens to all the histories of a round at once.

use becket_e2e::*;
use fastrand::Rng;

const CRDS: [&str; 3] = ["helmcharts.helm.cattle.io", "helmchartconfigs.helm.cattle.io", "addons.becket.dev"];
const ERRORS: [Fate; 4] = [Fate::Refuse(500), Fate::Refuse(503), Fate::Refuse(429), Fate::LoseReply];

pub struct Faults {
    becket: Becket,
    proxy: Proxy,
}

impl Faults {
    /// Starts becket, behind a proxy.
    pub fn start(t: &Test, prunes: bool) -> Self {
        let proxy = Proxy::start(t);
        let mut flags = vec!["--kubeconfig", &proxy.kubeconfig, "--resync", "5s", "--grace", "1s"];
        flags.extend(prunes.then_some("--prune"));
        Self { becket: t.start(&flags), proxy }
    }

    /// Ends the last step's fault, and perhaps starts another, which it describes.
    pub fn step(&mut self, t: &Test, random: &mut Rng) -> Option<String> {
        self.proxy.rule(|_| Fate::Pass);
        // becket exits if it cannot reach the server as it starts, and its supervisor then starts it again.
        if !self.becket.is_running() {
            self.becket.restart();
        }
        match random.u8(..12) {
            0 | 1 => {
                self.becket.restart();
                Some("becket is killed".into())
            }
            2 | 3 => {
                let mut random = random.fork();
                self.proxy.rule(move |_| random.choice(ERRORS).filter(|_| random.u8(..4) == 0).unwrap_or(Fate::Pass));
                self.proxy.cut_watches();
                Some("a quarter of the requests fail".into())
            }
            4 => {
                let crd = random.choice(CRDS).unwrap();
                t.try_delete("CustomResourceDefinition", crd).ok().map(|_| format!("the CRD {crd} is deleted"))
            }
            _ => None,
        }
    }

    pub fn end(&mut self, t: &Test) {
        self.proxy.rule(|_| Fate::Pass);
        for name in CRDS {
            wait_until(&format!("the CRD {name} to be back"), || {
                if !self.becket.is_running() {
                    self.becket.restart();
                }
                t.find("CustomResourceDefinition", name).is_some_and(|crd| {
                    condition(&crd, "Established")["status"] == "True" && crd["metadata"]["deletionTimestamp"].is_null()
                })
            });
        }
    }
}
