//! Which proxy the environment names for a URL, by the rules that kubectl and helm have from Go.
//!
//! kube and reqwest each read these variables in a way of their own. Neither spares loopback or knows ports in
//! `NO_PROXY`, and kube refuses a list with an empty entry.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use url::{Host, Url};

/// The proxy's URL, which may hold a password. `None` is a direct connection.
pub fn for_url(url: &Url) -> Option<String> {
    let variable = |name: &str| {
        [name.to_uppercase(), name.to_owned()]
            .iter()
            .filter_map(|name| std::env::var(name).ok())
            .find(|one| !one.is_empty())
    };
    let proxy = variable(&format!("{}_proxy", url.scheme()))?;
    let proxy = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    (!is_direct(url, &variable("no_proxy").unwrap_or_default())).then_some(proxy)
}

fn is_direct(url: &Url, no_proxy: &str) -> bool {
    let (name, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default());
    let address = match url.host() {
        Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
        Some(Host::Ipv6(address)) => Some(address.to_canonical()),
        _ => None,
    };
    let covers = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        } else if let Ok(other) = entry.parse::<IpAddr>() {
            return address == Some(other);
        } else if let Ok(other) = entry.parse::<SocketAddr>() {
            return address == Some(other.ip()) && port == Some(other.port());
        }
        let (domain, its_port) =
            entry.split_once(':').map_or((entry, port), |(domain, port)| (domain, port.parse().ok()));
        // With a leading dot, a domain stands only for the names below it.
        let is_within = match domain.strip_prefix("*.").or(domain.strip_prefix('.')) {
            Some(parent) => name.ends_with(&format!(".{parent}")),
            None => name == domain || name.ends_with(&format!(".{domain}")),
        };
        entry == "*" || (!domain.is_empty() && address.is_none() && is_within && its_port == port)
    };
    name == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || no_proxy.to_lowercase().split(',').map(str::trim).any(covers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (host, no_proxy, expected) in [
            ("localhost:6443", "", true),
            ("127.0.0.2", "", true),
            ("[::1]", "", true),
            ("a.test", "", false),
            ("a.test", " b.test , A.test,", true),
            ("a.test", "b.test,*", true),
            ("x.a.test", "a.test", true),
            ("xa.test", "a.test", false),
            ("a.test", ".a.test", false),
            ("x.a.test", "*.a.test", true),
            ("a.test", "a.test:443", true),
            ("a.test:6443", "a.test:443", false),
            ("10.43.0.1", "10.0.0.0/8", true),
            ("10.43.0.1", "10.43.0.1:443", true),
            ("10.43.0.1", "0.1,10.43.0.10,10.42.0.0/16", false),
            ("[fd00::1]", "fd00::/64", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
            ("a.test", ":,/,[,*.,.", false),
        ] {
            let url = Url::parse(&format!("https://{host}")).unwrap();
            assert_eq!(is_direct(&url, no_proxy), expected, "{host} under {no_proxy:?}");
        }
    }
}
