"""What thresher published and what it should have, in forms that can be compared."""

import thresher


def published(source):
    """The clean table, by key."""
    return {row["id"]: row for row in thresher.records(source)}


def changes(source, summary):
    """What `changes` lists for that run, in the form of `differences`."""
    listed = thresher.changes(source, run=summary.run)
    found = [(one["key"], one["change"], _as_pairs(one["fields"])) for one in listed]
    return sorted(found, key=lambda change: change[0])


def differences(before, after):
    """The key, the kind of change, and each changed field's old and new value, in key order."""
    found = []
    for key in sorted(before | after):
        old, new = before.get(key, {}), after.get(key, {})
        fields = _as_pairs({name: (old.get(name), new.get(name)) for name in old | new})
        if fields:
            change = "updated" if old and new else "removed" if old else "created"
            found.append((key, change, fields))
    return found


def _as_pairs(fields):
    """Only the fields that changed. To thresher, an empty list and null are both no value."""
    return {
        name: (old, new)
        for name, (old, new) in fields.items()
        if old != new and (old, new) not in ((None, []), ([], None))
    }
