//! URLs by the rules of Go's `net/url`, which normalises nothing and takes references without a scheme.

use std::net::Ipv6Addr;

use becket_gotemplate::Param::{self, Str};
use becket_gotemplate::{Args, Engine, Error, Function, Map, Result, Value};

use crate::scan::{cut, take_prefix, take_while};

pub(crate) const FUNCTIONS: &[Function] = &[
    Function::new("urlParse", &[Str], parse),
    Function::new("urlJoin", &[Param::Map], join),
    // Helm resolves no names unless it is told to.
    Function::new("getHostByName", &[Str], |_, _| Ok("".into())),
];

/// What needs no escape in each part of a URL, besides letters, digits and `-_.~`.
const IN_HOST: &[u8] = b"!$&'()*+,;=:[]<>\"";
const IN_USER: &[u8] = b"$&+,;=";
const IN_PATH: &[u8] = b"$&+,/:;=@";
const IN_FRAGMENT: &[u8] = b"$&+,/:;=?@!()*";
/// What may be written unescaped before the `@`.
const READ_IN_USER: &[u8] = b":!$&'()*+,;=%@";

#[derive(Default)]
struct Url {
    scheme: Vec<u8>,
    opaque: Vec<u8>,
    /// Escaped; the host, path and fragment are not.
    user: Option<Vec<u8>>,
    host: Vec<u8>,
    path: Vec<u8>,
    query: Vec<u8>,
    fragment: Vec<u8>,
}

fn invalid(what: &str) -> Error {
    Error::new(format!("the URL has an invalid {what}"))
}

fn is_plain(byte: u8, allowed: &[u8]) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || allowed.contains(&byte)
}

fn escape(text: &[u8], allowed: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for &byte in text {
        if is_plain(byte, allowed) { out.push(byte) } else { out.extend(format!("%{byte:02X}").bytes()) }
    }
    out
}

/// Decodes `%XX`, where `may_be_escaped` allows the byte.
fn unescape_some(mut text: &[u8], may_be_escaped: impl Fn(u8) -> bool) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(text.len());
    while let Some((plain, mut rest)) = cut(text, b'%') {
        let decoded = rest.split_off(..2).and_then(|digits| data_encoding::HEXUPPER_PERMISSIVE.decode(digits).ok());
        out.extend_from_slice(plain);
        out.extend(decoded.filter(|byte| may_be_escaped(byte[0])).ok_or_else(|| invalid("escape"))?);
        text = rest;
    }
    out.extend_from_slice(text);
    Ok(out)
}

fn unescape(text: &[u8]) -> Result<Vec<u8>> {
    unescape_some(text, |_| true)
}

fn is_port_or_empty(text: &[u8]) -> bool {
    text.split_first().is_none_or(|(&colon, digits)| colon == b':' && digits.iter().all(u8::is_ascii_digit))
}

fn starts_like_scheme(path: &[u8]) -> bool {
    path.iter().take_while(|&&byte| byte != b'/').any(|&byte| byte == b':')
}

fn read_host(text: &[u8], scheme: &[u8]) -> Result<Vec<u8>> {
    let name = |text| unescape_some(text, |byte| byte == b'%' || !byte.is_ascii());
    let is_allowed = |&byte: &u8| !byte.is_ascii() || byte == b'%' || is_plain(byte, IN_HOST);
    if !text.iter().all(is_allowed) || text.iter().skip(1).any(|&byte| byte == b'[') {
        return Err(invalid("host"));
    }
    let Some(bracketed) = text.strip_prefix(b"[") else {
        // Other schemes may list several hosts, each with its port.
        let colon = if matches!(scheme, b"http" | b"https") { memchr::memchr } else { memchr::memrchr }(b':', text);
        return if is_port_or_empty(&text[colon.unwrap_or(text.len())..]) { name(text) } else { Err(invalid("port")) };
    };
    let close = memchr::memrchr(b']', bracketed).ok_or_else(|| invalid("host"))?;
    let (inside, port) = (&bracketed[..close], &bracketed[close + 1..]);
    let (address, zone) = inside.split_at(memchr::memmem::find(inside, b"%25").unwrap_or(inside.len()));
    if String::from_utf8_lossy(address).parse::<Ipv6Addr>().is_err() || zone == b"%25" || !is_port_or_empty(port) {
        return Err(invalid("IPv6 address or port"));
    }
    let zone = unescape_some(zone, |byte| b"% ".contains(&byte) || is_plain(byte, IN_HOST))?;
    Ok([b"[", address, &zone, b"]", port].concat())
}

fn read_user(text: &[u8]) -> Result<Vec<u8>> {
    if !text.iter().all(|&byte| is_plain(byte, READ_IN_USER)) {
        return Err(invalid("user or password"));
    }
    let parts = text.splitn(2, |&byte| byte == b':').map(|part| Ok(escape(&unescape(part)?, IN_USER)));
    Ok(parts.collect::<Result<Vec<_>>>()?.join(&b':'))
}

/// The scheme, which may be empty, if Go's lenient parser accepts the text as a URL.
pub fn url_scheme(text: &str) -> Option<Vec<u8>> {
    Url::read(text.as_bytes()).ok().map(|url| url.scheme)
}

impl Url {
    fn read(text: &[u8]) -> Result<Url> {
        let (text, fragment) = cut(text, b'#').unwrap_or((text, b""));
        if text.iter().any(u8::is_ascii_control) {
            return Err(invalid("control character"));
        }
        let (mut rest, query) = cut(text, b'?').unwrap_or((text, b""));
        let mut url = Url { fragment: unescape(fragment)?, query: query.to_vec(), ..Url::default() };
        let mut after = rest;
        let scheme = take_while(&mut after, |byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte));
        if scheme.first().is_some_and(u8::is_ascii_alphabetic) && take_prefix(&mut after, ":") {
            (url.scheme, rest) = (scheme.to_ascii_lowercase(), after);
            if !rest.starts_with(b"/") {
                return Ok(Url { opaque: rest.to_vec(), ..url });
            }
        } else if starts_like_scheme(rest) {
            return Err(invalid("scheme"));
        }
        if (!url.scheme.is_empty() || !rest.starts_with(b"///")) && take_prefix(&mut rest, "//") {
            let authority = take_while(&mut rest, |&byte| byte != b'/');
            let at = memchr::memrchr(b'@', authority);
            url.host = read_host(&authority[at.map_or(0, |at| at + 1)..], &url.scheme)?;
            url.user = at.map(|at| read_user(&authority[..at])).transpose()?;
        }
        Ok(Url { path: unescape(rest)?, ..url })
    }

    fn hostname(&self) -> &[u8] {
        let port = memchr::memrchr(b':', &self.host).filter(|&colon| is_port_or_empty(&self.host[colon..]));
        let name = &self.host[..port.unwrap_or(self.host.len())];
        name.strip_prefix(b"[").and_then(|name| name.strip_suffix(b"]")).unwrap_or(name)
    }

    fn hierarchy(&self) -> Vec<u8> {
        let path = if self.path == b"*" { self.path.clone() } else { escape(&self.path, IN_PATH) };
        let has_authority = !self.host.is_empty() || self.user.is_some();
        let opening = if has_authority || !self.scheme.is_empty() && !path.is_empty() {
            "//"
        } else if starts_like_scheme(&path) {
            "./"
        } else {
            ""
        };
        let user = self.user.as_deref().map(|user| [user, b"@"].concat()).unwrap_or_default();
        let needs_slash = !self.host.is_empty() && path.first().is_some_and(|&first| first != b'/');
        let slash = if needs_slash { "/" } else { "" };
        [opening.as_bytes(), &user, &escape(&self.host, IN_HOST), slash.as_bytes(), &path].concat()
    }

    fn write(&self) -> Vec<u8> {
        let marked = |before: &[u8], part: &[u8], after: &[u8]| {
            if part.is_empty() { Vec::new() } else { [before, part, after].concat() }
        };
        [
            marked(b"", &self.scheme, b":"),
            if self.opaque.is_empty() { self.hierarchy() } else { self.opaque.clone() },
            marked(b"?", &self.query, b""),
            marked(b"#", &escape(&self.fragment, IN_FRAGMENT), b""),
        ]
        .concat()
    }
}

fn parse(engine: &Engine, args: Args<'_>) -> Result<Value> {
    charge(engine, args.str(0))?;
    let url = Url::read(args.str(0))?;
    let parts: [(&str, &[u8]); 8] = [
        ("scheme", &url.scheme),
        ("opaque", &url.opaque),
        ("userinfo", url.user.as_deref().unwrap_or_default()),
        ("host", &url.host),
        ("hostname", url.hostname()),
        ("path", &url.path),
        ("query", &url.query),
        ("fragment", &url.fragment),
    ];
    Ok(parts.into_iter().map(|(name, part)| (name, part.into())).collect::<Map>().into())
}

fn join(engine: &Engine, args: Args<'_>) -> Result<Value> {
    let part = |name: &str| match args.map(0).get(name) {
        None => Ok(Vec::new()),
        Some(Value::Str(text)) => charge(engine, &text).map(|()| text.to_vec()),
        Some(other) => Err(Error::new(format!("{name} must be a string; got {}", other.type_name()))),
    };
    let user = part("userinfo")?;
    let url = Url {
        scheme: part("scheme")?,
        opaque: part("opaque")?,
        user: if user.is_empty() { None } else { Url::read(&[b"s://", &*user, b"@host"].concat())?.user },
        host: part("host")?,
        path: part("path")?,
        query: part("query")?,
        fragment: part("fragment")?,
    };
    Ok(url.write().into())
}

/// Text is escaped and copied several times on its way.
fn charge(engine: &Engine, text: &[u8]) -> Result<()> {
    engine.budget().reserve(text.len() * 32)?;
    engine.budget().step(text.len())
}
