"""Words a verdict as an answer to its own question, for the command line and the pages."""

from collections.abc import Mapping
from typing import Any

from kubefit.simulator.schema.questions import QUESTIONS

_WORDS = {"yes": "Fits", "no": "Does not fit", "unknown": "Unknown"}
_OWN_WORDS = {
    "prediction": {"yes": "There is a plan", "no": "There is no plan"},
    "upgrade": {"yes": "Would finish", "no": "Would not finish"},
    # Only its report tells whether a node can go.
    "consolidate": {"yes": "Answered"},
    "pending": {"yes": "Nothing is stuck", "no": "Pods are stuck"},
}
"""The words of the questions that do not ask whether something fits."""


def verdict_words(verdict: str, kind: str | None = None) -> str:
    """Return the words that are true of every report of this question with this verdict."""
    return _OWN_WORDS.get(kind or "", {}).get(verdict, _WORDS[verdict])


def report_words(verdict: str, report: Mapping[str, Any]) -> str:
    """Return the words for one report, given as plain data. Its own section shows which question it answers."""
    kind = next((spec.name for spec in QUESTIONS.values() if spec.section and spec.section_name in report), None)
    match verdict, report:
        case "yes", {"consolidate": {"remove": removed}}:
            return "Can be consolidated" if removed else "Every node stays"
        case "yes", {"prediction": {"total": 0}}:
            return verdict_words(verdict)
        case "no", {"drain": {"scenarios": [{"fits": False, "unplaced": 0, "blockedBy": [_, *_]}, *_]}}:
            return "Blocked"
    return verdict_words(verdict, kind)
