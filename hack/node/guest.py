"""A Debian guest under QEMU's software emulation. It can reach one port on this machine's loopback, and nothing else."""

import base64
import json
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PACKAGES = (
    "linux-image-cloud-amd64,zstd,systemd-sysv,udev,dbus,qemu-guest-agent,iproute2,iptables,procps,"
    "containerd,runc,containernetworking-plugins,busybox-static"
)
# The address of the Service `kubernetes`. QEMU forwards it, so the guest needs no kube-proxy.
API_ADDRESS = "10.96.0.1"
# Emulation is slow, above all on a busy machine.
PATIENCE = 600


def build_disk(folder: Path) -> None:
    """Fills the folder with `disk`, `vmlinuz`, `initrd.img` and `busybox`, unless an earlier run has."""
    stamp = folder / "packages"
    if stamp.is_file() and stamp.read_text() == PACKAGES:
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        root = Path(scratch, "root")
        subprocess.run(["mmdebstrap", "--variant=essential", f"--include={PACKAGES}", "bookworm", root], check=True)
        subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "8G"], check=True)
        for file in ("vmlinuz", "initrd.img", "bin/busybox"):
            shutil.copy(root / file, folder)
    stamp.write_text(PACKAGES)


class Guest:
    """Runs commands through QEMU's guest agent."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(PATIENCE)
        self.agent = connection.makefile("rw")

    def ask(self, command: str, arguments: dict[str, object]) -> Any:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.agent, flush=True)
        return json.loads(self.agent.readline())["return"]

    def run(self, script: str, stdin: str = "") -> str:
        request: dict[str, object] = {"path": "/bin/sh", "arg": ["-ec", script], "capture-output": True}
        if stdin:
            request["input-data"] = base64.b64encode(stdin.encode()).decode()
        process = self.ask("guest-exec", request)
        while not (status := self.ask("guest-exec-status", process))["exited"]:
            time.sleep(0.3)
        output, errors = (base64.b64decode(status.get(stream, "")).decode() for stream in ("out-data", "err-data"))
        if status.get("exitcode") != 0:
            raise subprocess.CalledProcessError(status.get("exitcode", -1), script, output, errors)
        return output


@contextmanager
def boot(system: Path, overlay: Path, api_port: int, scratch: Path) -> Iterator[Guest]:
    """Boots the disk in `system` without changing it, and unpacks the tar archive `overlay` over the guest's root."""
    forward = f"guestfwd=tcp:{API_ADDRESS}:443-cmd:socat - TCP:127.0.0.1:{api_port}"
    ours, theirs = socket.socketpair()
    options = [
        ("-accel", "tcg"),
        ("-cpu", "max"),
        ("-smp", "2"),
        ("-m", "3G"),
        ("-display", "none"),
        ("-kernel", f"{system}/vmlinuz"),
        ("-initrd", f"{system}/initrd.img"),
        ("-append", "root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off"),
        ("-drive", f"file={system}/disk,format=raw,if=virtio,snapshot=on"),
        ("-drive", f"file={overlay},format=raw,if=virtio,readonly=on"),
        ("-nic", f"user,model=virtio-net-pci,restrict=on,ipv6=off,net=10.96.0.0/24,{forward}"),
        ("-serial", f"file:{scratch}/console.log"),
        ("-device", "virtio-rng-pci"),
        ("-device", "virtio-serial"),
        ("-chardev", f"socket,id=agent,fd={theirs.fileno()}"),
        ("-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"),
    ]
    command = ["qemu-system-x86_64", "-nodefaults", "-no-reboot", *(word for option in options for word in option)]
    with ours, subprocess.Popen(command, pass_fds=[theirs.fileno()]) as qemu:
        theirs.close()
        try:
            guest = Guest(ours)
            guest.run("""
                tar --extract --file /dev/vdb --directory / --no-same-owner --no-overwrite-dir
                ip address add 10.96.0.15/24 dev eth0
                ip link set eth0 up
                ip route add default via 10.96.0.2
                systemctl daemon-reload
            """)
            yield guest
        finally:
            qemu.kill()
