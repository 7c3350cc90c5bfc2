"""Small and read-only disks, in mount namespaces that only the wrapped process sees. They need no privileges."""

import shutil
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

_UNSHARE = ["unshare", "--user", "--map-current-user", "--keep-caps", "--mount"]


@cache
def can_mount():
    probe = [*_UNSHARE, "mount", "-t", "tmpfs", "probe", "/tmp"]
    return bool(shutil.which("unshare")) and subprocess.run(probe, capture_output=True).returncode == 0


def small_disk(folder, megabytes):
    """The start of a command line whose program finds an empty disk of this size at `folder`."""
    script = f'mount -t tmpfs -o size={megabytes}m,mode=700 small "$0" && exec "$@"'
    return [*_UNSHARE, "sh", "-c", script, str(folder)]


def read_only_root(writable):
    """The start of a command line whose program can write to this folder alone, and not to /tmp or /var/tmp."""
    script = """
        mount --bind "$0" "$0"
        for folder in /tmp /var/tmp /; do
            [ $folder = / ] || mount --rbind $folder $folder
            mount -o remount,bind,ro $folder
        done
        cd / && exec "$@"
    """
    return [*_UNSHARE, "sh", "-ec", script, str(writable)]


def fill(process, folder):
    """Uses up the small disk that this process has at `folder`. Deleting the file that is returned frees it."""
    ballast = Path(f"/proc/{process.pid}/root{folder}/ballast")
    # The disk knows only the user who mounted it, so not even root can create a file there.
    owner = ballast.parent.stat()
    subprocess.run(["touch", ballast], user=owner.st_uid, group=owner.st_gid, check=True)
    with ballast.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
    return ballast
