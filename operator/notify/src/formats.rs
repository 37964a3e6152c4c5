//! The request that each service takes.

use aws_lc_rs::hmac;
use data_encoding::HEXLOWER;
use http::HeaderName;
use http::header::CONTENT_TYPE;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use url::Url;

use crate::notice::{Notice, SiteState, SiteStatus, Topic};
use crate::receiver::{Receiver, Service};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// It is made once, so that a retry has the same id.
pub(crate) struct Post {
    pub url: Url,
    pub headers: Vec<(HeaderName, String)>,
    pub body: Vec<u8>,
}

impl Post {
    fn new(url: Url, content_type: &str, body: &Value) -> Self {
        Self { url, headers: vec![(CONTENT_TYPE, content_type.into())], body: body.to_string().into() }
    }
}

pub(crate) fn for_notice(receiver: &Receiver, site: &str, notice: &Notice) -> Post {
    let (name, deed) = match notice.topic {
        Topic::Failed => ("failed", "fails"),
        Topic::Recovered => ("recovered", "has recovered"),
        Topic::Reinstalled => ("reinstalled", "is being reinstalled"),
        Topic::Retained => ("retained", "retains data"),
    };
    let Notice { subject, reason, message, commit, .. } = notice;
    let at = commit.as_ref().map(|commit| format!(" (at {commit})")).unwrap_or_default();
    let (title, text, mut url) =
        (format!("{site}: {subject} {deed}"), format!("{reason}: {message}{at}"), receiver.url.clone());
    match receiver.service {
        Service::Slack => {
            // These three would let a message mention a channel, or pass a link off as something else.
            let text = format!("{title}\n{text}").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            Post::new(url, "application/json", &json!({"text": text, "mrkdwn": false, "unfurl_links": false}))
        }
        Service::Ntfy => {
            // JSON goes to the server's root. Headers could not carry any text.
            let (root, topic) = receiver.url.path().trim_end_matches('/').rsplit_once('/').unwrap_or_default();
            url.set_path(&format!("{root}/"));
            let priority = if notice.topic == Topic::Failed { 4 } else { 3 };
            Post::new(
                url,
                "application/json",
                &json!({"topic": topic, "title": title, "message": text, "priority": priority}),
            )
        }
        _ => {
            let event = json!({
                "specversion": "1.0",
                "id": format!("{:032x}", fastrand::u128(..)),
                "source": format!("/clusters/{}", utf8_percent_encode(site, RESERVED)),
                "type": format!("dev.becket.{name}"),
                "subject": subject.replacen(' ', "/", 1),
                "time": format!("{:.0}", jiff::Timestamp::now()),
                "datacontenttype": "application/json",
                "data": {"site": site, "subject": subject, "reason": reason, "message": message, "commit": commit},
            });
            let mut post = Post::new(url, "application/cloudevents+json", &event);
            if let Some(key) = &receiver.key {
                let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), &post.body);
                post.headers.push((
                    HeaderName::from_static("x-signature"),
                    format!("sha256={}", HEXLOWER.encode(tag.as_ref())),
                ));
            }
            post
        }
    }
}

pub(crate) fn for_commit(receiver: &Receiver, site: &str, commit: &str, status: &SiteStatus) -> Post {
    let state = match status.state {
        SiteState::Progressing | SiteState::Paused => "pending",
        SiteState::Ready => "success",
        SiteState::Failed if receiver.service == Service::GitLab => "failed",
        SiteState::Failed => "failure",
    };
    let mut url = receiver.url.clone();
    url.path_segments_mut().iter_mut().for_each(|path| _ = path.pop_if_empty().extend(["statuses", commit]));
    // A public repository shows this to everyone, so it has only counts.
    let body = json!({"state": state, "context": format!("becket/{site}"), "description": status.summary});
    Post::new(url, "application/json", &body)
}
