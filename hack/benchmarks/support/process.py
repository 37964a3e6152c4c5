"""The operator under test, and what a process has used."""

import os
import re
import subprocess
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path
from types import TracebackType


def cpu_seconds(pid: int) -> float:
    """Also for a process that has exited and is not yet reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Becket(AbstractContextManager["Becket"]):
    """`becket run`, until the end of a `with`."""

    def __init__(self, folder: Path, *flags: str, binary: Path | None = None) -> None:
        descriptor, name = tempfile.mkstemp(".log", dir=folder)
        self.log_path = Path(name)
        paths = [f"--kubeconfig={folder}/cluster/kubeconfig", f"--cache-dir={folder}/cache"]
        command = [str(binary or os.environ["BECKET_BIN"]), "run", *paths, *flags]
        self.process = subprocess.Popen(command, stdout=descriptor, stderr=descriptor)
        os.close(descriptor)

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.process.terminate()
        self.process.wait()
        if error:
            print(self.log()[-3000:])

    def log(self) -> str:
        return self.log_path.read_text()

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)

    def mebibytes(self, field: str = "VmRSS") -> float:
        """Resident memory, or with `VmHWM` its peak."""
        return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) / 1024
