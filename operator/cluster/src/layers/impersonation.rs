//! Makes each request as another user.

use becket_plan::ObjectKey;
use tower::{Layer, ServiceExt};

use super::service::{Service, around};

#[derive(Clone)]
pub(crate) struct Subject {
    pub user: String,
    pub groups: Vec<String>,
}

impl Subject {
    /// The server adds a ServiceAccount's groups by itself.
    pub fn of(account: &ObjectKey) -> Self {
        Self { user: format!("system:serviceaccount:{}:{}", account.namespace, account.name), groups: Vec::new() }
    }
}

pub(crate) fn layer(subject: Option<Subject>) -> impl Layer<Service, Service = Service> {
    around(move |mut request, inner| {
        let subject = subject.clone();
        async move {
            if let Some(Subject { user, groups }) = subject {
                request.headers_mut().insert("Impersonate-User", user.try_into()?);
                for group in groups {
                    request.headers_mut().append("Impersonate-Group", group.try_into()?);
                }
            }
            inner.oneshot(request).await
        }
    })
}
