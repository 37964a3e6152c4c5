//! The URLs of `--notify`. Each is a secret, so no message quotes more than its host.

use std::fmt;
use std::path::Path;

use becket_yaml::decode_text;
use percent_encoding::percent_decode_str;
use url::Url;

const PREFIXES: [(&str, Service); 5] = [
    ("slack+", Service::Slack),
    ("ntfy+", Service::Ntfy),
    ("github+", Service::GitHub),
    ("gitlab+", Service::GitLab),
    ("heartbeat+", Service::Heartbeat),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    Webhook,
    Slack,
    Ntfy,
    GitHub,
    GitLab,
    Heartbeat,
}

#[derive(Clone)]
pub struct Receiver {
    pub(crate) service: Service,
    pub(crate) url: Url,
    /// A bearer token.
    pub(crate) token: Option<String>,
    /// The key with which a webhook's body is signed.
    pub(crate) key: Option<String>,
}

impl Receiver {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim().contains(char::is_whitespace) {
            return Err("a URL has no space in it; put each URL, and each comment, on a line of its own".into());
        }
        let prefixed = PREFIXES.iter().find_map(|(prefix, service)| Some((*service, text.strip_prefix(prefix)?)));
        let (service, address) = prefixed.unwrap_or((Service::Webhook, text));
        let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url =
            url.ok_or("write an HTTP or HTTPS URL, bare or after slack+, ntfy+, github+, gitlab+ or heartbeat+")?;
        let (mut token, mut key) = (None, None);
        for option in url.fragment().unwrap_or_default().split('&').filter(|option| !option.is_empty()) {
            let decode = |value: &str| Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
            match option.split_once('=').filter(|(_, value)| !value.is_empty()) {
                Some(("token", value)) => token = decode(value),
                Some(("key", value)) if service == Service::Webhook => key = decode(value),
                _ => return Err("after # may stand token=TOKEN, and for a webhook key=KEY, joined by &".into()),
            }
        }
        url.set_fragment(None);
        let path = url.path().trim_end_matches('/');
        let fault = match service {
            Service::Ntfy if path.is_empty() => Some("write ntfy+https://HOST/TOPIC"),
            Service::GitHub if token.is_none() || !path.contains("/repos/") => {
                Some("write github+https://api.github.com/repos/OWNER/REPO#token=TOKEN")
            }
            Service::GitLab if token.is_none() || !path.contains("/projects/") => {
                Some("write gitlab+https://HOST/api/v4/projects/ID#token=TOKEN")
            }
            _ => None,
        };
        fault.map_or(Ok(Self { service, url, token, key }), |fault| Err(fault.into()))
    }

    /// One for each line that is neither blank nor a comment, of a file or of the files in a folder.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, String> {
        let Ok(entries) = path.read_dir() else { return Self::read_file(path) };
        // A mounted Secret also has a hidden folder.
        let files = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file());
        Ok(files.map(|file| Self::read_file(&file)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    fn read_file(path: &Path) -> Result<Vec<Self>, String> {
        let bytes = std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
        let text = decode_text(&bytes).map_err(|_| format!("{}: it is not text", path.display()))?;
        let lines =
            text.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let parse =
            |(index, line)| Self::parse(line).map_err(|cause| format!("{}:{}: {cause}", path.display(), index + 1));
        lines.map(parse).collect()
    }
}

impl fmt::Debug for Receiver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} at {}", self.service, self.url.host_str().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_taken_out_of_the_url() {
        let receiver = Receiver::parse("https://a.test/hook?x=1#key=a+b%26c&token=t").unwrap();
        assert_eq!(receiver.url.as_str(), "https://a.test/hook?x=1");
        assert_eq!((receiver.key.as_deref(), receiver.token.as_deref()), (Some("a+b&c"), Some("t")));
        assert_eq!(format!("{receiver:?}"), "Webhook at a.test");
    }

    #[test]
    fn a_faulty_url_is_refused_and_not_quoted() {
        for text in [
            "a.test/hunter2",
            "https://a.test/#key=hunter2 # for the team",
            "https://a.test/ https://b.test/hunter2",
            "teams+https://a.test/hunter2",
            "https://a.test/#hunter2",
            "https://a.test/hunter2#key=",
            "slack+https://a.test/#key=hunter2",
            "ntfy+https://a.test/#token=hunter2",
            "github+https://a.test/me/repo#token=hunter2",
            "gitlab+https://a.test/api/v4/projects/hunter2",
        ] {
            assert!(!Receiver::parse(text).unwrap_err().contains("hunter2"), "{text}");
        }
    }
}
