"""Scrubs and packs uploaded snapshots. Large ones are read by a child process, which runs this module.

Other requests go on meanwhile, since the child has a GIL of its own, and its memory is freed when it exits.
"""

import gc
import io
import mmap
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, Literal, NamedTuple

import msgspec

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.simulator.manifests import Manifest, looks_like_manifests, read_documents, read_manifests
from kubefit.simulator.operators.registry import configured
from kubefit.simulator.scrubbing import scrub, scrubbed_manifests
from kubefit.simulator.store.packing import PackedList, pack_manifests

LARGE_BYTES = 4 << 20

_Task = Literal["snapshot", "request"]

_children = threading.Semaphore(2)


class Upload(NamedTuple):
    """A body or a part of a form, with the name that errors call it by."""

    source: str
    file: BinaryIO

    @property
    def size(self) -> int:
        return self.file.seek(0, os.SEEK_END)

    def read(self) -> bytes:
        self.file.seek(0)
        return self.file.read()


class _Outcome(msgspec.Struct):
    """What the child writes to its standard output."""

    snapshot: PackedList | None = None
    request: bytes = b"{}"
    """The JSON of a request's other fields."""
    error: tuple[str, str | None, str | None] | None = None


def are_large(uploads: Sequence[Upload]) -> bool:
    return sum(upload.size for upload in uploads) >= LARGE_BYTES


def read_snapshot(uploads: Sequence[Upload], descriptions: Any = None) -> PackedList:
    """Return the scrubbed objects of all these files. `descriptions` are the `workloadKinds` of their request."""
    if not are_large(uploads):
        return pack_manifests(_objects(uploads, descriptions))
    packed = _in_child("snapshot", uploads, descriptions).snapshot
    assert packed is not None
    return packed


def read_request(body: Upload, descriptions: Any = None) -> dict[str, Any]:
    """Return the request in a body, where bare manifests are its `apps`. A large body's `snapshot` comes packed.

    `descriptions` are the `workloadKinds` of the query, which replace those of the body.
    """
    if not are_large([body]):
        return _request(body.read(), body.source)
    outcome = _in_child("request", [body], descriptions)
    request: dict[str, Any] = msgspec.json.decode(outcome.request)
    return request | {"snapshot": outcome.snapshot} if outcome.snapshot else request


def documents(data: bytes, source: str) -> list[Any]:
    """Return the documents of a text, which must have some."""
    found = read_documents(data, source)
    if not found:
        raise InputError("is empty. Did the command that was to produce it fail?", object=source)
    return found


def _objects(uploads: Sequence[Upload], descriptions: Any) -> Iterator[Manifest]:
    kinds = configured().with_requested(descriptions)
    for upload in uploads:
        upload.file.seek(0)
        manifest = None
        for manifest in scrubbed_manifests(upload.file, upload.source, kinds=kinds):
            yield manifest
        if manifest is None:
            documents(upload.read(), upload.source)


def _request(data: bytes, source: str) -> dict[str, Any]:
    found = documents(data, source)
    if looks_like_manifests(found):
        return {"apps": read_manifests(found, source)}
    if not isinstance(found[0], dict):
        hint = "To send a file with curl, use --data-binary @FILE."
        raise InputError(f"is neither a request nor manifests, in JSON or YAML. {hint}", object=source)
    return found[0]


def _in_child(task: _Task, uploads: Sequence[Upload], descriptions: Any) -> _Outcome:
    files = [(upload.source, upload.file.fileno()) for upload in uploads]
    for upload in uploads:
        upload.file.flush()
    # -P: the working directory may hold somebody else's package named `workers`.
    command = [sys.executable, "-P", "-m", __name__, task]
    with _children:
        child = subprocess.run(
            command,
            input=msgspec.json.encode([files, descriptions]),
            stdout=subprocess.PIPE,
            pass_fds=[fd for _, fd in files],
        )
    if child.returncode == -signal.SIGKILL:
        problem = "could not be read: the process that read it was killed, most likely for lack of memory."
        raise LimitExceeded(problem, object=uploads[0].source)
    child.check_returncode()
    outcome = msgspec.msgpack.decode(child.stdout, type=_Outcome)
    if outcome.error:
        problem, subject, field = outcome.error
        raise InputError(problem, object=subject, field=field)
    return outcome


def _large_request(body: Upload, descriptions: Any) -> _Outcome:
    others, file = _without_snapshot(body)
    request = _request(others, body.source)
    kinds = configured().with_requested(descriptions or request.get("workloadKinds"))
    inline = scrubbed_manifests(file, "snapshot", kinds=kinds) if file else None
    if (snapshot := request.pop("snapshot", None)) is not None:
        inline = (scrub(manifest, kinds) for manifest in read_manifests(snapshot, "snapshot"))
    if request.get("apps") is not None:
        request["apps"] = [scrub(manifest, kinds) for manifest in read_manifests(request["apps"], "apps")]
    return _Outcome(pack_manifests(inline) if inline else None, msgspec.json.encode(request))


def _without_snapshot(body: Upload) -> tuple[bytes, BinaryIO | None]:
    """Split a request in JSON into the text of its other fields and its snapshot, as a file to stream."""
    mapped = mmap.mmap(body.file.fileno(), 0, access=mmap.ACCESS_READ)
    fields: dict[str, msgspec.Raw] = {}
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        fields = msgspec.json.decode(mapped, type=dict[str, msgspec.Raw])
    if "snapshot" not in fields or looks_like_manifests([fields]):
        return body.read(), None
    text = memoryview(fields["snapshot"])
    if text[0] not in b'[{"':
        return body.read(), None
    del fields["snapshot"]
    file = (
        io.BytesIO(msgspec.json.decode(text).encode())
        if text[0] == ord('"')
        else io.BufferedReader(_Part(mapped, text))
    )
    return msgspec.json.encode(fields), file


class _Part(io.RawIOBase):
    """A part of a mapped file, as a file. What has been read does not stay in memory."""

    def __init__(self, mapped: mmap.mmap, part: memoryview) -> None:
        self._mapped, self._unread = mapped, part

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        self._mapped.madvise(mmap.MADV_DONTNEED)
        return count


def _main(task: str) -> None:
    gc.disable()  # Nothing that is read has cycles.
    files, descriptions = msgspec.json.decode(sys.stdin.buffer.read())
    uploads = [Upload(source, os.fdopen(fd, "rb")) for source, fd in files]
    # A plugin may print as it is imported.
    output, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        if task == "request":
            outcome = _large_request(uploads[0], descriptions)
        else:
            outcome = _Outcome(pack_manifests(_objects(uploads, descriptions)))
    except InputError as error:
        outcome = _Outcome(error=(error.problem, error.object, error.field))
    output.write(msgspec.msgpack.encode(outcome))
    output.flush()


if __name__ == "__main__":
    _main(sys.argv[1])
