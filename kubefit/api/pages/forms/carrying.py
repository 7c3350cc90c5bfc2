"""Carries a question from an earlier job, or from another question's form, and says whatever changes on the way."""

from typing import NamedTuple

import msgspec

from kubefit.api.pages.forms.boxes import stored_contents
from kubefit.api.pages.forms.form import Json, QuestionForm
from kubefit.api.pages.forms.layout import EXTRA_NODES, Section
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.text import listed
from kubefit.simulator.schema.questions import QUESTIONS, ConsolidateSection, PredictionSection
from kubefit.simulator.store import reports
from kubefit.simulator.store.models import Job
from kubefit.workers import clusters, jobs


class Carried(NamedTuple):
    """A filled-in form, and what the user should know before sending it."""

    form: QuestionForm
    notices: list[str]


def from_form(source: QuestionForm, kind: str) -> Carried:
    """Return the form of `kind`, with all that it has a place for of what was entered in `source`."""
    entered = source.entered()
    form = QuestionForm(kind, initial=entered)
    left_out = [field.label for name, field in source.fields.items() if name in entered and name not in form.fields]
    notices = []
    for section in source.sections:
        if section.rows and (rows := entered[section.rows.path]):
            if section.rows.path not in form.rows:
                left_out.append(section.title)
                continue
            had, has = (own.rows[section.rows.path].forms[0].fields for own in (source, form))
            left_out += [had[name].label for name in had if name not in has and any(name in row for row in rows)]
            there = next(own for own in form.sections if own.rows and own.rows.path == section.rows.path)
            if section.rows.path == "nodeGroups" and there.title != section.title:
                notices += _changed_meaning(section.title, there, rows)
    if left_out:
        labels = listed([f"“{label}”" for label in left_out], None)
        notices.insert(0, f"{QUESTIONS[kind].title} has no place for {labels}, so this question goes without.")
    return Carried(form, notices)


def _changed_meaning(title: str, there: Section, groups: list[Json]) -> list[str]:
    """Return a notice for node groups that are now in a section where they mean something else."""
    moved = f"What was under “{title}” is now under “{there.title}”."
    if there.rows and there.rows.single and len(groups) > 1:
        return [f"{moved} It takes one type, so remove all but one."]
    if there.title != EXTRA_NODES.title:
        return [moved]
    return [f"{moved} A group without a count adds one node."] if any("count" not in row for row in groups) else []


def from_job(job: Job, kind: str) -> Carried:
    """Return the form of `kind` with a job's question. A follow-up's fields and a plan's counts are filled in."""
    asked: Json = job.request | {"labels": job.labels}
    notices, asked_as = [], job.kind
    if job.cluster and clusters.find(job.cluster):
        asked |= {"cluster": job.cluster, "overlay": job.overlay_id is not None}
        snapshots = [job.overlay]
    else:
        snapshots = [job.snapshot, job.added, job.overlay]
        if job.cluster:
            notices.append(f"The cluster {job.cluster} has been deleted, so this uses the snapshot that the job had.")
    asked["snapshot"] = stored_contents([snapshot for snapshot in snapshots if snapshot])

    report = reports.read(job) if job.answered and kind != job.kind else None
    if report and report.follow_up and report.follow_up.kind == kind:
        asked, asked_as = asked | (reports.body(job) or {})["followUp"], kind
    elif report and isinstance(report.section, PredictionSection):
        asked["nodeGroups"] = _planned_groups(job, report.section.nodes, notices)
    elif report and isinstance(plan := report.section, ConsolidateSection) and plan.remove and kind == "drain":
        asked |= {"nodes": plan.remove, "selector": None, "mode": "remove"}
        asked["nodeGroups"], asked_as = _planned_groups(job, plan.add, notices), kind
        if asked.get("survive"):  # Its `mayLose` is about the failures, and not about the removal.
            asked["mayLose"] = None
        if asked.get("survive") or asked.get("maxUtilization"):
            notices.append("A drain shows where the pods go. It does not check the headroom that the plan leaves.")
    if report and report.costs and any(group.get("template") for group in asked.get("nodeGroups") or ()):
        asked["currency"] = report.costs.currency  # Templates alone do not ask for costs, as instance types do.
    if job.callback_url:
        notices.append("That job's callback URL is not carried over, since it may hold a secret.")
    carried = from_form(QuestionForm.from_request(asked_as, asked), kind)
    return Carried(carried.form, notices + carried.notices)


def _planned_groups(job: Job, counts: dict[str, int], notices: list[str]) -> list[Json]:
    """Return the node groups that a plan adds, with their counts. Add a notice of those that became templates.

    A pattern or a pool stands for one group of each type. Reading the question again says what those groups are.
    """
    offered = {group.get("name"): group for group in job.request.get("nodeGroups") or ()}
    planned = {name: count for name, count in counts.items() if count}
    # A template may hold a pool, which only a question that chooses can narrow down to one sort of node.
    groups = {name: offered[name] for name in planned if name in offered and not offered[name].get("template")}
    of_pools = []
    if derived := [name for name in planned if name not in groups]:
        sources = jobs.question(job).question.context.node_groups.sources
        for name in derived:
            if (source := sources.get(name)) is None:
                raise InputError(f"The plan's group {name} is no longer on offer. Ask for the plan again.")
            groups[name] = msgspec.to_builtins(source.standalone(), enc_hook=str)
            if source.instance and source.instance.launch:
                of_pools.append(name)
    if of_pools:
        notices.append(
            f"The plan's nodes of {listed(of_pools)} are each given as a template: "
            "a Node with the labels, taints and allocatable resources that its pool would give it."
        )
    return [groups[name] | {"count": count, "max": None} for name, count in planned.items()]
