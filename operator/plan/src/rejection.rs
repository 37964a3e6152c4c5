//! Reading the API server's refusals. Only one kind of them may ever lead to a delete.

use serde::Deserialize;

use crate::{ObjectKey, kinds};

/// How long a quoted value may be before it is taken for a dump of the object, which can hold secrets.
const LONGEST_QUOTED_VALUE: usize = 80;

/// A `Status` that the server answered with.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Rejection {
    pub code: u16,
    pub reason: String,
    pub message: String,
    details: Details,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Details {
    kind: String,
    causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Cause {
    message: String,
    field: String,
}

impl Rejection {
    /// An answer that was not a `Status`.
    pub fn plain(code: u16, message: String) -> Self {
        Self { code, message, ..Self::default() }
    }

    /// The server's answer for an object that does not exist.
    pub fn missing_object(plural: &str, name: &str) -> Self {
        let details = Details { kind: plural.into(), ..Details::default() };
        Self { details, ..Self::plain(404, format!("{plural} {name:?} not found")) }
    }

    /// Whether the server says that one object is missing. A 404 for a kind that is not served names no kind.
    pub fn is_missing_object(&self) -> bool {
        self.code == 404 && !self.details.kind.is_empty()
    }

    /// Whether the server's own validation of this object spoke. Policies and webhooks also answer 422, and a webhook
    /// can copy everything but the start of the message.
    pub fn is_validation(&self, key: &ObjectKey) -> bool {
        if self.is_repeated_node_port() {
            return key.is("", "Service");
        }
        self.code == 422
            && self.details.kind == key.kind
            && !self.details.causes.is_empty()
            && self.details.causes.iter().all(|cause| !cause.field.is_empty())
            && self.message.starts_with(&Self::headline(key))
    }

    /// Two ports of one name are both given that name's node port, and the server trips over this before it validates.
    fn is_repeated_node_port(&self) -> bool {
        self.code == 500 && self.message.starts_with("duplicate nodePort")
    }

    fn headline(key: &ObjectKey) -> String {
        let dot = if key.group.is_empty() { "" } else { "." };
        format!("{}{dot}{} \"{}\" is invalid", key.kind, key.group, key.name)
    }

    /// Whether deleting and creating the object could help, provided that a create passes. A fault in the metadata or
    /// a node port would come back, and a dry run does not show it.
    pub fn is_invalid_patch(&self, key: &ObjectKey) -> bool {
        let would_recur = |field: &str| field.starts_with("metadata") || field.to_lowercase().ends_with("nodeport");
        self.is_validation(key) && !self.details.causes.iter().any(|cause| would_recur(&cause.field))
    }

    /// Whether server-side apply could not read the object: a wrong type or value, an unknown field or a repeated key. It
    /// answers 500, but trying again does not help.
    pub fn is_untyped(&self) -> bool {
        let starts = ["failed to create typed", "failed to convert new object"];
        self.code == 500 && starts.iter().any(|start| self.message.contains(start))
    }

    /// Whether a write was refused for a field that the schema lacks.
    pub fn has_unknown_field(&self) -> bool {
        self.is_undeclared() || (self.code == 400 && self.message.contains("strict decoding error"))
    }

    /// Whether server-side apply has met a field that the schema lacks. That can also be a field of the live object, in
    /// the API version in which it was last applied.
    pub fn is_undeclared(&self) -> bool {
        self.code == 500 && self.message.contains("field not declared in schema")
    }

    pub fn is_repeated_key(&self) -> bool {
        self.is_untyped() && self.message.contains("duplicate entries for key")
    }

    /// Whether the user lacks the right. A quota or an admission plugin also answers 403.
    pub fn is_unauthorized(&self) -> bool {
        self.code == 403 && self.message.contains(" is forbidden: User \"") && self.message.contains("\" cannot ")
    }

    /// Whether the same request may well pass later, with no change by anyone.
    pub fn is_transient(&self) -> bool {
        matches!(self.code, 401 | 408 | 409 | 410 | 429)
            || (self.code >= 500 && !self.is_untyped() && !self.is_repeated_node_port())
    }

    /// Whether a dry-run create shows that the object could be created once the live one is gone.
    pub fn permits_recreation(&self, key: &ObjectKey) -> bool {
        let is_own_rival = key.kind == "PriorityClass"
            && self.message.contains(&format!("PriorityClass {} is already marked as default", key.name));
        (self.reason == "AlreadyExists" && !self.message.starts_with("object is being deleted"))
            || (self.code == 403 && is_own_rival)
    }

    /// Whether the only obstacle is a quota that the live object itself fills, and that is not overdrawn.
    pub fn is_full_quota(&self) -> bool {
        let counts = |from: &str, to: &str| -> Option<Vec<u64>> {
            let list = self.message.split_once(from)?.1.split(to).next()?;
            list.split(',').map(|item| item.rsplit_once('=')?.1.trim().parse().ok()).collect()
        };
        let within = || {
            Some(
                counts("used: ", ", limited")?
                    .iter()
                    .zip(counts("limited: ", "\n")?)
                    .all(|(used, limit)| *used <= limit),
            )
        };
        self.code == 403 && self.message.contains("exceeded quota") && within() == Some(true)
    }

    /// The message, without the dumps and quotations through which an object's values would get out.
    pub fn describe(&self, key: &ObjectKey) -> String {
        let secret = kinds::is_secret(key);
        if self.is_repeated_node_port() {
            return format!("{}: {}", Self::headline(key), self.message);
        }
        if self.is_validation(key) {
            let causes: Vec<_> = self
                .details
                .causes
                .iter()
                .map(|cause| format!("{}: {}", cause.field, without_value(&cause.message, secret)))
                .collect();
            return format!("{}: {}", Self::headline(key), causes.join("; "));
        }
        if self.is_untyped() {
            let lines = self.message.lines().map(|line| line.split(", got &").next().unwrap_or(line).trim());
            return lines.collect::<Vec<_>>().join(" ");
        }
        match (self.message.find('{'), self.message.rfind('}')) {
            (Some(start), Some(end)) if start < end && (secret || end - start > LONGEST_QUOTED_VALUE) => {
                format!("{}{{…{}", &self.message[..start], &self.message[end..])
            }
            _ => self.message.clone(),
        }
    }
}

/// A cause reads `Invalid value: VALUE: detail`, where VALUE is quoted, a number or a structure.
fn without_value(message: &str, secret: bool) -> String {
    let Some((kind, rest)) = message.split_once(" value: ") else { return message.to_owned() };
    let end = if rest.starts_with('"') {
        rest.find("\": ").map(|at| at + 1)
    } else {
        rest.rfind("}: ").or(rest.rfind("]: ")).map(|at| at + 1).or(rest.find(": "))
    };
    let (value, detail) = rest.split_at(end.unwrap_or(rest.len()));
    let is_structure = !value.starts_with('"') && value.contains('{');
    if secret || is_structure || value.len() > LONGEST_QUOTED_VALUE {
        format!("{kind} value{detail}")
    } else {
        message.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn answer(kind: &str, message: &str, field: &str, cause: &str) -> Rejection {
        let details = json!({"kind": kind, "causes": [{"field": field, "message": cause}]});
        serde_json::from_value(json!({"code": 422, "reason": "Invalid", "message": message, "details": details}))
            .unwrap()
    }

    #[test]
    fn only_the_servers_own_validation_is_an_invalid_patch() {
        let own = "Service \"web\" is invalid: x";
        for (kind, message, field, expected) in [
            ("Service", own, "spec.ports[1].name", true),
            ("Service", own, "spec.ports[0].nodePort", false),
            ("Service", own, "metadata.uid", false),
            ("services", "services \"web\" is forbidden: ValidatingAdmissionPolicy", "", false),
            ("Service", "admission webhook \"x\" denied the request: Service \"web\" is invalid", "spec", false),
            ("Service", "Service \"other\" is invalid: x", "spec", false),
        ] {
            let key = ObjectKey::new("", "Service", "n", "web");
            assert_eq!(answer(kind, message, field, "").is_invalid_patch(&key), expected, "{message} at {field}");
        }
    }

    #[test]
    fn a_description_holds_no_dump_and_no_secret() {
        for (kind, cause, expected) in [
            ("Service", "Duplicate value: \"http\"", "Duplicate value: \"http\""),
            (
                "Pod",
                "Invalid value: {\"env\":[{\"value\":\"a}: b\"}]}: field is immutable",
                "Invalid value: field is immutable",
            ),
            ("Secret", "Invalid value: \"hunter2\": not JSON", "Invalid value: not JSON"),
        ] {
            let headline = format!("{kind} \"x\" is invalid");
            let described = answer(kind, &headline, "f", cause).describe(&ObjectKey::new("", kind, "n", "x"));
            assert_eq!(described, format!("{headline}: f: {expected}"));
        }
        let secret = ObjectKey::new("", "Secret", "n", "x");
        let dump = Rejection::plain(422, "patch: Invalid value: \"{\"a\":\"c2VjcmV0\"}\": illegal base64".into());
        assert_eq!(dump.describe(&secret), "patch: Invalid value: \"{…}\": illegal base64");
        let typed = Rejection::plain(
            500,
            "failed to create typed patch object: .data.a: expected string, got &v{Value:1234}".into(),
        );
        assert_eq!(typed.describe(&secret), "failed to create typed patch object: .data.a: expected string");
    }

    #[test]
    fn a_quota_may_be_full_but_not_overdrawn() {
        let quota = |used: &str| {
            Rejection::plain(
                403,
                format!("exceeded quota: q, requested: services=1, used: services={used}, limited: services=2"),
            )
            .is_full_quota()
        };
        assert_eq!([quota("2"), quota("3"), quota("1Gi")], [true, false, false]);
    }
}
