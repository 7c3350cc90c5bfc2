"""Follows kube-scheduler's log, the only place where it shows its scores."""

import json
import re
from typing import TextIO

from tests.conformance.control_plane import ControlPlane, wait_until


class SchedulerLog:
    """The scheduler's structured log lines as dictionaries, with the text under "msg"."""

    LINE = re.compile(r'[IWE]\d{4} [^\]]*\] "([^"]*)"(.*)')
    FIELD = re.compile(r' (\w+)=("(?:[^"\\]|\\.)*"|\S+)')

    def __init__(self, file: TextIO, plane: ControlPlane) -> None:
        self._file, self._plane, self._partial = file, plane, ""
        self.entries: list[dict[str, str]] = []

    def find(self, *messages: str, **fields: str) -> list[dict[str, str]]:
        *lines, self._partial = (self._partial + self._file.read()).split("\n")
        for match in filter(None, map(self.LINE.match, lines)):
            entry = {k: json.loads(v) if v.startswith('"') else v for k, v in self.FIELD.findall(match[2])}
            self.entries.append({**entry, "msg": match[1]})
        return [e for e in self.entries if e["msg"] in messages and fields.items() <= e.items()]

    def wait(self, *messages: str, **fields: str) -> dict[str, str]:
        def found() -> bool:
            self._plane.check_alive()
            return bool(self.find(*messages, **fields))

        wait_until(found, f"{messages} {fields} in the scheduler's log")
        return self.find(*messages, **fields)[0]
