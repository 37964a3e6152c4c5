"""The files that make a Debian guest a node: settings, programs and images."""

import hashlib
import json
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def write_tar(archive: Path, members: dict[str, Path]) -> Path:
    with tarfile.open(archive, "w", dereference=True) as packed:
        for name, source in members.items():
            packed.add(source, name)
    return archive


def write_json(file: Path, content: object) -> Path:
    file.write_text(json.dumps(content))
    return file


def write_busybox_image(scratch: Path, busybox: Path) -> Path:
    """In the format of `docker save`. By default it sleeps, so that it can serve as each pod's sandbox too."""
    layer = write_tar(scratch / "layer.tar", {"bin/busybox": busybox})
    config = {
        "os": "linux",
        "architecture": "amd64",
        "config": {"Entrypoint": ["busybox", "sleep", "inf"], "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.read_bytes()).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": ["localhost/busybox:1"], "Layers": [layer.name]}]
    files = [layer, write_json(scratch / "config.json", config), write_json(scratch / "manifest.json", manifest)]
    return write_tar(scratch / "busybox.tar", {file.name: file for file in files})


def write_overlay(scratch: Path, becket: Path, kubelet: Path, busybox: Path, kubeconfig: object) -> Path:
    image = scratch / "becket.tar"
    subprocess.run([ROOT / "hack/image", becket, "--output", image], stdout=subprocess.DEVNULL, check=True)
    members = {
        "etc": ROOT / "hack/node/root/etc",
        "etc/rancher/k3s/k3s.yaml": write_json(scratch / "kubeconfig", kubeconfig),
        "etc/systemd/system/becket.service": ROOT / "deploy/becket.service",
        "usr/local/bin/becket": becket,
        "usr/local/bin/kubelet": kubelet,
        "images/becket.tar": image,
        "images/busybox.tar": write_busybox_image(scratch, busybox),
    }
    return write_tar(scratch / "overlay.tar", members)
