"""Batches of podinfo releases, and the three clients that install them."""

import base64
import functools
import json
import os
import re
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from .plane import APPLY, Json, Plane, in_parallel, wait_until
from .process import Becket

SHARDS = 3


class Repository(ThreadingHTTPServer):
    """Serves these chart archives on loopback. A request under /hang/ is never answered."""

    def __init__(self, folder: Path, charts: list[Path]) -> None:
        self.folder, self.served = folder, 0
        folder.mkdir()
        for chart in charts:
            metadata = subprocess.check_output(["helm4", "show", "chart", chart], text=True)
            fields = dict(re.findall(r"^(name|version): (.*)", metadata, re.MULTILINE))
            (folder / f"{fields['name']}-{fields['version']}.tgz").write_bytes(chart.read_bytes())
        subprocess.run(["helm4", "repo", "index", folder], check=True)
        repository = self

        class Handler(SimpleHTTPRequestHandler):
            def log_message(self, *_: object) -> None:
                repository.served += 1

            def do_GET(self) -> None:
                if self.path.startswith("/hang/"):
                    threading.Event().wait()
                super().do_GET()

        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=str(folder)))
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def archive(self, name: str) -> Path:
        return next(self.folder.glob(f"{name}-*.tgz"))

    def spec(self, name: str) -> Json:
        return {"repo": self.url, "chart": name, "version": self.archive(name).stem.removeprefix(f"{name}-")}


class Cost(NamedTuple):
    """Of one release, but for the seconds."""

    seconds: float
    client_ms: float
    server_ms: float
    requests: float
    writes: float


class Batch:
    """Releases in a namespace of their own, which is also their HelmCharts' label."""

    def __init__(self, plane: Plane, repository: Repository, name: str, count: int) -> None:
        self.plane, self.repository, self.name, self.round = plane, repository, name, 0
        self.releases = [f"app-{number}" for number in range(count)]
        self.charts = f"/apis/helm.cattle.io/v1/namespaces/{name}/helmcharts"
        self.core = f"/api/v1/namespaces/{name}"
        self.deployments = f"/apis/apps/v1/namespaces/{name}/deployments"
        plane.create_namespace(name)

    def values(self) -> Json:
        return {"replicaCount": 0, "ui": {"message": f"round {self.round}"}}

    def declare(self, release: str, spec: Json, shard: int = 0) -> None:
        metadata = {"name": release, "labels": {"batch": self.name, "shard": str(shard)}}
        chart = {"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": metadata, "spec": spec}
        self.plane.send("POST", self.charts, chart)

    def declare_next_round(self) -> None:
        """Creates the HelmCharts, or changes a value in each."""
        self.round += 1
        spec = {**self.repository.spec("podinfo"), "values": self.values()}

        def declare(number: int) -> None:
            if self.round == 1:
                self.declare(self.releases[number], spec, number % SHARDS)
            else:
                self.plane.send("PATCH", f"{self.charts}/{self.releases[number]}", {"spec": spec})

        in_parallel(declare, range(len(self.releases)))

    def operator(self, *flags: str, shard: int | None = None) -> Becket:
        selector = f"batch={self.name}" + ("" if shard is None else f",shard={shard}")
        return Becket(self.plane.folder, f"--selector={selector}", *flags)

    def wait_ready(self, *releases: str) -> None:
        def is_ready(chart: Json) -> bool:
            status = chart.get("status", {})
            is_current = status.get("observedGeneration") == chart["metadata"]["generation"]
            return bool(is_current and status["conditions"][0]["status"] == "True")

        for release in releases:
            wait_until(release, lambda: is_ready(self.plane.get(f"{self.charts}/{release}")))  # noqa: B023
        if not releases:
            wait_until("every HelmChart", lambda: all(map(is_ready, self.plane.get(self.charts)["items"])), 1)

    def wait_healthy(self) -> None:
        def is_healthy(chart: Json) -> bool:
            return all(one["status"] == "True" for one in chart["status"]["conditions"] if one["type"] == "Healthy")

        wait_until("every rollout", lambda: all(map(is_healthy, self.plane.get(self.charts)["items"])), 5)

    def measure(self, agent: str, work: Callable[[], float]) -> Cost:
        """`work` returns the client's CPU seconds."""
        self.plane.requests(agent)
        start, server = time.monotonic(), self.plane.cpu_seconds()
        client = work()
        seconds, server = time.monotonic() - start, self.plane.cpu_seconds() - server
        requests, count = self.plane.requests(agent), len(self.releases)
        if not requests:
            sys.exit(f"The audit log has no request whose user agent starts with {agent}, so none can be counted.")
        writes = sum(request.is_write() for request in requests)
        return Cost(seconds, 1000 * client / count, 1000 * server / count, len(requests) / count, writes / count)

    def by_becket(self) -> tuple[Cost, Becket]:
        """The time runs from the start of the process, which is left running."""
        self.declare_next_round()
        started: list[Becket] = []

        def work() -> float:
            started.append(becket := self.operator())
            count = len(self.releases)
            wait_until("becket", lambda: becket.log().count(" is deployed") >= count, 0.1, max(900, count))
            return becket.cpu_seconds()

        return self.measure("becket/", work), started[0]

    def helm(self, program: str, *arguments: str) -> bytes:
        values = [f"--set-json={key}={json.dumps(value)}" for key, value in self.values().items()]
        command = [program, *arguments, str(self.repository.archive("podinfo")), f"--namespace={self.name}", *values]
        variables = {"KUBECONFIG": str(self.plane.kubeconfig), "HOME": str(self.plane.folder)}
        return subprocess.check_output(command, env=os.environ | variables)

    def by_helm(self, program: str, at_once: int) -> Cost:
        self.round += 1

        def work() -> float:
            verb, before = "install" if self.round == 1 else "upgrade", resource.getrusage(resource.RUSAGE_CHILDREN)
            in_parallel(lambda release: self.helm(program, verb, release), self.releases, at_once)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

        return self.measure("helm", work)

    def by_floor(self, payload_bytes: int) -> Cost:
        """Only the writes that no operator can avoid, with nothing read, rendered or watched."""
        self.declare_next_round()
        manifest = self.helm("helm4", "template", "--no-hooks", "placeholder")
        decode = ["kubectl", f"--kubeconfig={self.plane.kubeconfig}", "label", "--local", "-f-", "-ojson", "a=b"]
        objects = subprocess.check_output(decode, input=manifest, text=False).decode().replace("\n}\n{", "\n},{")
        payload = base64.b64encode(base64.b64encode(os.urandom(payload_bytes * 3 // 4))).decode()
        send, secrets = self.plane.send, f"{self.core}/secrets"

        def secret(release: str, revision: int, status: str) -> Json:
            labels = {"owner": "helm", "name": release, "status": status, "version": str(revision)}
            metadata = {"name": f"sh.helm.release.v1.{release}.v{revision}", "labels": labels}
            return {"metadata": metadata, "type": "helm.sh/release.v1", "data": {"release": payload}}

        def write(release: str) -> None:
            if self.round == 1:
                send("PATCH", f"{self.charts}/{release}", {"metadata": {"finalizers": ["becket.dev/floor"]}})
            send("POST", secrets, secret(release, self.round, "pending"))
            for one in json.loads(f"[{objects.replace('placeholder', release)}]"):
                collection = self.deployments if one["kind"] == "Deployment" else f"{self.core}/services"
                send("PATCH", f"{collection}/{one['metadata']['name']}?fieldManager=helm&force=true", one, APPLY)
            for revision, status in [(self.round - 1, "superseded"), (self.round, "deployed")]:
                if revision > 0:
                    body = secret(release, revision, status)
                    # As becket does, to spare the server tracking them.
                    body["metadata"]["managedFields"] = [{}]
                    send("PUT", f"{secrets}/{body['metadata']['name']}", body)
            ready = {"type": "Ready", "status": "True", "reason": "InSync"}
            send(
                "PATCH",
                f"{self.charts}/{release}/status",
                {"status": {"observedGeneration": self.round, "conditions": [ready]}},
            )

        def work() -> float:
            before = time.process_time()
            in_parallel(write, self.releases)
            return time.process_time() - before

        return self.measure("bench", work)
