"""An SSH server on loopback that runs `git upload-pack` for one key, with no system account.

    ssh_server.py PORT HOST_KEY CLIENT_PUBLIC_KEY VERSION

With the VERSION 0 it drops GIT_PROTOCOL, as OpenSSH does by default.
"""

import asyncio
import os
import shlex
import sys
from asyncio.subprocess import PIPE

import asyncssh

PORT, HOST_KEY, CLIENT_KEY, VERSION = sys.argv[1:]


async def upload_pack(client: asyncssh.SSHServerProcess[bytes]) -> None:
    _, path = shlex.split(client.command or "")
    variables = os.environ | ({} if VERSION == "0" else dict(client.env))
    git = await asyncio.create_subprocess_exec(
        "git", "upload-pack", path, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=variables
    )
    assert git.stdin and git.stdout and git.stderr
    await client.redirect(stdin=git.stdin)
    for source, sink in ((git.stdout, client.stdout), (git.stderr, client.stderr)):
        while data := await source.read(1 << 16):
            sink.write(data)
    client.exit(await git.wait())


async def main() -> None:
    await asyncssh.listen(
        "127.0.0.1",
        int(PORT),
        server_host_keys=[HOST_KEY],
        authorized_client_keys=CLIENT_KEY,
        process_factory=upload_pack,
        encoding=None,
    )
    await asyncio.Event().wait()


asyncio.run(main())
