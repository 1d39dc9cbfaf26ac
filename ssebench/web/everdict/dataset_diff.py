"""What changed between two versions of a dataset. Nothing here reads or writes."""

from collections.abc import Mapping
from typing import Any

from ssebench.web.everdict.wire import Camel


class FieldChange(Camel):
    field: str
    before: Any
    after: Any


class CaseBrief(Camel):
    id: str
    task: str


class CaseChange(Camel):
    id: str
    changes: list[FieldChange]


class DatasetDiff(Camel):
    id: str
    base: str
    candidate: str
    meta: list[FieldChange]
    added: list[CaseBrief]
    removed: list[CaseBrief]
    changed: list[CaseChange]
    unchanged: int
    summary: dict[str, int]


def diff_datasets(base: Mapping[str, Any], candidate: Mapping[str, Any]) -> DatasetDiff:
    old, new = ({case["id"]: case for case in each["cases"]} for each in (base, candidate))
    added = [CaseBrief(id=name, task=case["task"]) for name, case in new.items() if name not in old]
    removed = [CaseBrief(id=name, task=case["task"]) for name, case in old.items() if name not in new]
    differing = (name for name in old if name in new and old[name] != new[name])
    changed = [CaseChange(id=name, changes=_changes(old[name], new[name])) for name in differing]
    unchanged = len(old) - len(removed) - len(changed)
    return DatasetDiff(
        id=base["id"],
        base=base["version"],
        candidate=candidate["version"],
        meta=_changes(base, candidate, "version", "cases"),
        added=added,
        removed=removed,
        changed=changed,
        unchanged=unchanged,
        summary={
            "added": len(added),
            "removed": len(removed),
            "changed": len(changed),
            "unchanged": unchanged,
        },
    )


def _changes(before: Mapping[str, Any], after: Mapping[str, Any], *ignored: str) -> list[FieldChange]:
    keys = (key for key in {**before, **after} if key not in ignored and before.get(key) != after.get(key))
    return [FieldChange(field=key, before=before.get(key), after=after.get(key)) for key in keys]
