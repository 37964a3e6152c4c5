//! Chromium, driven over WebDriver.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use becket_e2e::*;
use reqwest::blocking::Client;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
const WIDE: (u32, u32) = (1280, 800);
const PHONE: (u32, u32) = (375, 740);

/// It asks no host but the page's.
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --proxy-server=";

pub struct Browser {
    client: Client,
    session: String,
    _dead_end: Server,
    _driver: Becket,
}

impl Browser {
    pub fn start(t: &Test) -> Self {
        let (port, dead_end, client) = (free_port(), Server::http(), Client::builder().no_proxy().build().unwrap());
        let mut command = t.command("chromedriver");
        command.arg(format!("--port={port}"));
        let driver = t.spawn(command, "chromedriver.log");
        driver.wait_log("started successfully");
        let mut flags = format!("{FLAGS}{}", dead_end.host());
        // Chromium refuses to run as root with its sandbox.
        if fs::metadata(t.dir()).unwrap().uid() == 0 {
            flags += " --no-sandbox";
        }
        let options = json!({"args": flags.split_whitespace().collect::<Vec<_>>()});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser = Self { client, session, _dead_end: dead_end, _driver: driver };
        let id = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}))["sessionId"].clone();
        browser.session += &format!("/{}", text(&id));
        browser.emulate(WIDE, "light");
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let response = self.client.post(format!("{}{path}", self.session)).body(body.to_string()).send().unwrap();
        let (status, answer) = (response.status(), response.text().unwrap());
        assert!(status.is_success(), "{path}: {answer}");
        serde_json::from_str::<Value>(&answer).unwrap()["value"].take()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    fn emulate(&self, (width, height): (u32, u32), scheme: &str) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics);
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.devtools("Emulation.setEmulatedMedia", json!({"features": features}));
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The visible text of each element that the selector finds, with each run of white space as one space.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let each = "(one) => (one.innerText ?? one.textContent).trim().split(/\\s+/).join(' ')";
        let all = self.value(&format!("[...document.querySelectorAll({})].map({each})", json!(selector)));
        items(&all).iter().map(|one| text(one).to_owned()).collect()
    }

    /// Waits until the page shows all of these, with no reload.
    #[track_caller]
    pub fn wait_text(&self, needles: &[&str]) {
        eventually(&format!("{needles:?} on the page"), || {
            let shown = self.texts("body").concat();
            if needles.iter().all(|needle| shown.contains(needle)) { Ok(()) } else { Err(shown) }
        });
    }

    pub fn press(&self, keys: &str) {
        let stroke = |key: char| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let actions: Vec<_> = keys.chars().flat_map(stroke).collect();
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keyboard", "actions": actions}]}));
    }

    /// Goes to the next link whose address ends so, and follows it, with the keyboard alone.
    #[track_caller]
    pub fn follow(&self, ending: &str) {
        wait_until(&format!("the focus to reach {ending}"), || {
            self.press(TAB);
            text(&self.value("document.activeElement.getAttribute('href')")).ends_with(ending)
        });
        self.press(ENTER);
        let is_there = format!("location.href.endsWith({}) && document.readyState == 'complete'", json!(ending));
        wait_until(ending, || self.value(&is_there) == true);
    }

    /// Errors of scripts, and what the content security policy has refused.
    pub fn errors(&self) -> Vec<Value> {
        let log = self.post("/se/log", json!({"type": "browser"}));
        items(&log).iter().filter(|entry| entry["level"] == "SEVERE" && entry["source"] != "network").cloned().collect()
    }

    /// Asserts that the view fits a phone and has a dark form. Screenshots go to `BECKET_SCREENSHOTS`, if that is set.
    #[track_caller]
    pub fn check_layout(&self, view: &str) {
        let mut backgrounds = Vec::new();
        for (name, size, scheme) in [("narrow", PHONE, "dark"), ("wide", WIDE, "light")] {
            self.emulate(size, scheme);
            if let Some(folder) = std::env::var_os("BECKET_SCREENSHOTS") {
                let height = self.value("Math.ceil(document.body.getBoundingClientRect().height)").as_u64().unwrap();
                self.emulate((size.0, height as u32), scheme);
                let picture = decode_base64(text(&self.devtools("Page.captureScreenshot", json!({}))["data"]));
                fs::write(Path::new(&folder).join(format!("{view}-{name}.png")), picture).unwrap();
                self.emulate(size, scheme);
            }
            assert_eq!(self.value("document.documentElement.scrollWidth <= innerWidth"), true, "{view}, {name}");
            backgrounds.push(self.value("getComputedStyle(document.body).backgroundColor"));
        }
        assert_ne!(backgrounds[0], backgrounds[1]);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.client.delete(&self.session).send();
    }
}
