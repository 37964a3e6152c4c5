//! The two kinds of client, so that a function's signature shows with whose rights it acts.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use becket_memory::Reservation;
use becket_plan::ObjectKey;
use http::Request;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::ServiceAccount;
use serde_json::Value;
use tokio::sync::OnceCell;
use tower::{Layer, ServiceExt};

use crate::error::Cause;
use crate::layers::dry_run::overlay::{Effect, Overlay, Unjudged};
use crate::layers::fence::Fence;
use crate::layers::impersonation::Subject;
use crate::layers::metrics::{Meter, Traffic};
use crate::layers::service::{Service, over_kube};
use crate::layers::{dry_run, fence, impersonation, metrics, pool, throttle, timeout};
use crate::{Access, Client, Error, Kind, Mode};

/// A little over the server's own limit for a request that is not a watch.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);

/// Acts with the rights that becket was started with, which for the operator are cluster-admin's.
#[derive(Clone)]
pub struct AdminClient {
    client: Client,
    /// What lies beneath impersonation, for an `ImpersonatingClient` to build on.
    unimpersonated: Service,
    connection: Arc<Connection>,
    overlay: Option<Arc<Overlay>>,
}

struct Connection {
    endpoint: Endpoint,
    fence: Fence,
    meter: Meter,
    /// The layers without the fence.
    unfenced: Service,
    own_account: OnceCell<Option<ObjectKey>>,
}

#[derive(Default)]
pub(crate) struct Endpoint {
    authority: String,
    certificates: Vec<Vec<u8>>,
    namespace: String,
    /// Whom the kubeconfig or `--as` says to impersonate.
    subject: Option<Subject>,
}

/// Acts with the rights that a HelmChart has: those of its ServiceAccount, or with none, becket's own.
#[derive(Clone)]
pub struct ImpersonatingClient {
    client: Client,
    account: Option<ObjectKey>,
}

impl AdminClient {
    /// Sends nothing yet.
    pub async fn connect(access: &Access) -> Result<Self, Error> {
        let mut config = access.config()?;
        // Left in the config, these would replace the headers of an `ImpersonatingClient`.
        let user = config.auth_info.impersonate.take();
        let groups = config.auth_info.impersonate_groups.take().unwrap_or_default();
        // kube would retry beneath the fence, perhaps long after the lease was lost.
        config.default_retry = false;
        let endpoint = Endpoint {
            authority: config.cluster_url.authority().map(ToString::to_string).unwrap_or_default(),
            certificates: config.root_cert.clone().unwrap_or_default(),
            namespace: config.default_namespace.clone(),
            subject: user.map(|user| Subject { user, groups }),
        };
        let first =
            over_kube(config.clone().try_into().map_err(|error: kube::Error| Error::Config(Cause(error.into())))?);
        let again = access.pinned();
        let connect = move || Ok(over_kube(with_renewed_credentials(&again, config.clone()).try_into()?));
        Ok(Self::over(pool::service(first, connect), endpoint, access.request_timeout.unwrap_or(REQUEST_TIMEOUT)))
    }

    pub(crate) fn over(transport: Service, endpoint: Endpoint, limit: Duration) -> Self {
        let (fence, meter) = (Fence::default(), Meter::default());
        let metered = metrics::layer(meter.clone()).layer(transport);
        let patient = |service| timeout::layer(limit).layer(throttle::layer().layer(service));
        let fenced = patient(fence::layer(fence.clone()).layer(metered.clone()));
        let connection =
            Connection { endpoint, fence, meter, unfenced: patient(metered), own_account: OnceCell::new() };
        Self::with_layers(fenced, Arc::new(connection), None)
    }

    fn with_layers(service: Service, connection: Arc<Connection>, overlay: Option<Arc<Overlay>>) -> Self {
        let client = Client::new(impersonation::layer(connection.endpoint.subject.clone()).layer(service.clone()));
        Self { client, unimpersonated: service, connection, overlay }
    }

    pub fn impersonating(&self, account: Option<ObjectKey>) -> ImpersonatingClient {
        let client = account.as_ref().map_or_else(
            || self.client.clone(),
            |account| Client::new(impersonation::layer(Some(Subject::of(account))).layer(self.unimpersonated.clone())),
        );
        ImpersonatingClient { client, account }
    }

    /// A client whose writes change nothing, although its own reads show them as made. An object with this finalizer
    /// outlasts its delete.
    #[must_use]
    pub fn dry_run(&self, finalizer: &'static str) -> Self {
        let overlay = Arc::new(Overlay::new(
            finalizer,
            self.connection.endpoint.subject.as_ref().map(|subject| subject.user.clone()),
        ));
        let service = dry_run::layer(overlay.clone()).layer(self.unimpersonated.clone());
        Self::with_layers(service, self.connection.clone(), Some(overlay))
    }

    pub fn is_dry_run(&self) -> bool {
        self.overlay.is_some()
    }

    /// What the writes of a dry run would do, apart from those in `Mode::OWN`.
    pub fn effects(&self) -> Vec<Effect> {
        self.overlay.iter().flat_map(|overlay| overlay.effects()).collect()
    }

    /// How many objects of a dry run the server could not judge, for each cause.
    pub fn unjudged(&self) -> BTreeMap<Unjudged, usize> {
        self.overlay.as_ref().map(|overlay| overlay.unjudged()).unwrap_or_default()
    }

    pub(crate) fn dry_run_crds(&self) -> Vec<Value> {
        self.overlay.iter().flat_map(|overlay| overlay.crds()).collect()
    }

    /// For the Lease itself, which must be writable while the fence is shut.
    pub(crate) fn unfenced(&self) -> Client {
        Self::with_layers(self.connection.unfenced.clone(), self.connection.clone(), None).client
    }

    pub(crate) fn fence(&self) -> &Fence {
        &self.connection.fence
    }

    /// Whether a lease was held and may have been lost, so that writes are refused.
    pub fn is_fenced(&self) -> bool {
        self.fence().is_shut()
    }

    pub fn traffic(&self) -> Traffic {
        self.connection.meter.traffic()
    }

    /// The API server's host and port.
    pub fn authority(&self) -> &str {
        &self.connection.endpoint.authority
    }

    /// The namespace of the kubeconfig's context.
    pub fn namespace(&self) -> &str {
        &self.connection.endpoint.namespace
    }

    /// The cluster's CA certificates, in DER.
    pub fn certificates(&self) -> &[Vec<u8>] {
        &self.connection.endpoint.certificates
    }

    /// The ServiceAccount that becket runs as, if it is one.
    pub async fn own_account(&self) -> Result<Option<&ObjectKey>, Error> {
        let ask = async || {
            let (kind, review) = (Kind::of::<SelfSubjectReview>(), SelfSubjectReview::default());
            let answer: SelfSubjectReview =
                serde_json::from_value(self.create(&kind, "", &review, Mode::manager("becket")).await?)?;
            let user = answer.status.and_then(|status| status.user_info?.username).unwrap_or_default();
            let account = user.strip_prefix("system:serviceaccount:").and_then(|account| account.split_once(':'));
            Ok::<_, Error>(account.map(|(namespace, name)| Kind::of::<ServiceAccount>().key(namespace, name)))
        };
        Ok(self.connection.own_account.get_or_try_init(ask).await?.as_ref())
    }
}

impl ImpersonatingClient {
    pub fn account(&self) -> Option<&ObjectKey> {
        self.account.as_ref()
    }

    /// A client whose answers grow the reservation as they arrive, and fail if that is refused.
    pub fn reserving(&self, reservation: Arc<Reservation>) -> Client {
        Client::new(Service::new(self.client.service.clone().map_request(move |mut request: Request<_>| {
            request.extensions_mut().insert(reservation.clone());
            request
        })))
    }
}

/// k3s, for one, writes its kubeconfig anew when it rotates certificates. A kubeconfig that now leads to another server
/// is ignored.
fn with_renewed_credentials(access: &Access, mut config: kube::Config) -> kube::Config {
    if let Ok(renewed) = access.config()
        && renewed.cluster_url == config.cluster_url
    {
        (config.auth_info, config.root_cert) = (renewed.auth_info, renewed.root_cert);
        (config.auth_info.impersonate, config.auth_info.impersonate_groups) = (None, None);
    }
    config
}

impl Deref for AdminClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Deref for ImpersonatingClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
