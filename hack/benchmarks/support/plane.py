"""A control plane, a client for it, and its audit log."""

import http.client
import json
import os
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from .process import cpu_seconds

Json = dict[str, Any]
T = TypeVar("T")

MERGE = "application/merge-patch+json"
APPLY = "application/apply-patch+yaml"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [{"level": "Metadata", "users": ["admin"]}],
}


class Request(NamedTuple):
    agent: str
    verb: str
    uri: str

    def is_write(self) -> bool:
        return self.verb not in ("get", "list", "watch")


class Plane:
    def __init__(self, folder: Path) -> None:
        self.folder, self.kubeconfig = folder, folder / "cluster/kubeconfig"
        view = ["kubectl", f"--kubeconfig={self.kubeconfig}", "config", "view", "--raw", "--output=json"]
        config = json.loads(subprocess.check_output(view))
        cluster = config["clusters"][0]["cluster"]
        self.host = urlsplit(cluster["server"]).netloc
        self.tls = ssl.create_default_context(cafile=cluster["certificate-authority"])
        self.headers = {"Authorization": f"Bearer {config['users'][0]['user']['token']}", "User-Agent": "bench"}
        self.local = threading.local()
        self.audit_offset = 0

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self.host, context=self.tls, timeout=120)

    def send(self, method: str, path: str, body: Json | None = None, content_type: str = "") -> bytes:
        """The answer's body, which is empty for a GET of what does not exist. Each thread keeps a connection.

        A write costs the server as little as it can: fields are not checked twice, and only metadata comes back.
        """
        if time.monotonic() - getattr(self.local, "used", -60.0) > 30:
            self.local.connection = self.connect()
        self.local.used = time.monotonic()
        content_type = content_type or (MERGE if method == "PATCH" else "application/json")
        payload = None if body is None else json.dumps(body).encode()
        headers = {**self.headers, "Content-Type": content_type}
        if body is not None:
            path += f"{'&' if '?' in path else '?'}fieldValidation=Ignore"
            headers["Accept"] = METADATA
        self.local.connection.request(method, path, payload, headers)
        response = self.local.connection.getresponse()
        answer: bytes = response.read()
        if response.status == 404 and method == "GET":
            return b""
        if response.status >= 300:
            sys.exit(f"{method} {path}: {answer.decode()}")
        return answer

    def get(self, path: str) -> Json:
        answer: Json = json.loads(self.send("GET", path) or "{}")
        return answer

    @contextmanager
    def watch(self, collection: str, name: str) -> Iterator[Iterator[Json]]:
        """The events of one object, after the first, which only says that it exists."""
        with closing(self.connect()) as connection:
            query = f"watch=true&resourceVersion=0&fieldSelector=metadata.name={name}"
            connection.request("GET", f"{collection}?{query}", headers=self.headers)
            events = map(json.loads, connection.getresponse())
            next(events)
            yield events

    def create_namespace(self, name: str) -> None:
        self.send("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def requests(self, agent: str) -> list[Request]:
        """This client's requests since the last call, from the audit log."""
        with (self.folder / "audit.log").open("rb") as log:
            log.seek(self.audit_offset)
            # The rest of a line that is being written must not be read as one of its own.
            lines = list(takewhile(lambda line: line.endswith(b"\n"), log))
        self.audit_offset += sum(map(len, lines))
        seen = [Request(one.get("userAgent", ""), one["verb"], one["requestURI"]) for one in map(json.loads, lines)]
        return [request for request in seen if request.agent.lower().startswith(agent)]

    def cpu_seconds(self, with_controllers: bool = False) -> float:
        """Of etcd and the API server, and if asked of kube-controller-manager."""
        pids = (self.folder / "cluster/pids").read_text().split()
        return sum(cpu_seconds(int(pid)) for pid in (pids if with_controllers else pids[:2]))


@contextmanager
def control_plane(audited: bool = True, etcd_variables: dict[str, str] | None = None) -> Iterator[Plane]:
    with tempfile.TemporaryDirectory(prefix="becket-bench.") as name:
        folder = Path(name)
        (folder / "policy.json").write_text(json.dumps(POLICY))
        audit = [f"--audit-policy-file={folder}/policy.json", f"--audit-log-path={folder}/audit.log"]
        flags = [*audit, "--audit-log-maxsize=10000"] if audited else []
        variables = os.environ | (etcd_variables or {})
        subprocess.run(["hack/control-plane", "up", folder / "cluster", *flags], check=True, env=variables)
        try:
            yield Plane(folder)
        finally:
            subprocess.run(["hack/control-plane", "down", folder / "cluster"], check=True)


def in_parallel(work: Callable[[T], object], items: Iterable[T], threads: int = 16) -> None:
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, items))


def wait_until(what: str, holds: Callable[[], object], pause: float = 0.05, seconds: float = 900) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(pause)
