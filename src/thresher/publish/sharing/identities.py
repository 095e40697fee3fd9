"""Give each of a feeder's records an identity, which depends on no other source.

Records with one identity are one shared record. It is the values that they match by, unless those
are empty or another record of the same source has them: such a record stands apart.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import regex

from thresher.model import jsontext
from thresher.model.ids import digest, key_of, record_id, shown_key
from thresher.publish.sharing import near_matches
from thresher.publish.sharing.feeders import Feeder, SharedSchema
from thresher.publish.streams import batched, side_by_side
from thresher.store.database import Database
from thresher.store.published import history, members, sharing
from thresher.store.published.history import Version
from thresher.store.published.members import Member
from thresher.store.published.sharing import SharedTable

_IGNORED = regex.compile(r"[™®©℠\p{Cf}]")
_ADDRESS = regex.compile(
    r"""(
    \b(?:https?://|www\.) \S* [^\s.,;:!?/'"’”)\]>]  # without the punctuation that follows it
    | (?<![\w.%+'-]) [\w.%+'-]++ @ [\w-]++ (?:\.[\w-]++)+
    )""",
    regex.VERBOSE | regex.IGNORECASE,
)
_APOSTROPHE = regex.compile(r"(?<=\p{L})['’`´ʼ](?=\p{L})|(?<=\d)['’`´ʼ](?=[sS]\b)")
_INCHES = regex.compile(r"(?<=\p{N})(?:[″“”＂]|['’′`´ʼ]{2})")
_FEET = regex.compile(r"(?<=\p{N})[’′`´ʼ]")
# NFKC would read 10² as 102, and 1½ as 11/2.
_BEFORE_A_SMALL_NUMBER = regex.compile(r"(?<=\d)(?=\p{No})")
# In other scripts a mark is part of the letter.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
_PLAIN = str.maketrans("øłđħı\u2044\u2212", "oldhi/-")
_WORD = regex.compile(
    r"""
    (?:(?<![^\s(])-)? (?:(?<![\w.])\.)? \d+ (?:[.,:/]\d+)*  # -1.5 is not 15, nor .5 5
    | [\p{L}\p{M}\p{Nl}\p{No}]+
    | [\p{S}\#%*&]  # C++ is not C, nor $5 €5
    | (?<=\d)['"]  # 6 feet are not 6 inches
    | (?<=\w)-(?!\S)  # A- is not A
    """,
    regex.VERBOSE,
)
_MemberChange = tuple[Member | None, Member | None]  # before and after


def update_members(database: Database, leased: SharedTable, schema: SharedSchema) -> None:
    """Bring the members up to their feeders' publications. After a crash it is simply repeated."""
    feeder_ids = {feeder.id for feeder in schema.feeders}
    with database.read() as conn:
        for source_id in members.feeder_ids(conn, leased.id) - feeder_ids:
            leaving = members.of_feeder(conn, leased.id, source_id)
            _write(database, leased, source_id, ((member, None) for member in leaving))
    for feeder in schema.feeders:
        if leased.basis.publications.get(feeder.id) != feeder.publication:
            _write(database, leased, feeder.id, _member_changes(database, leased, schema, feeder))
            _write(database, leased, feeder.id, _separate_duplicates(database, leased, feeder))


def _member_changes(
    database: Database, leased: SharedTable, schema: SharedSchema, feeder: Feeder
) -> Iterator[_MemberChange]:
    with database.read() as members_conn, database.read() as versions_conn:
        known = members.of_feeder(members_conn, leased.id, feeder.id)
        published = history.visible(versions_conn, feeder.id, feeder.table.name, feeder.publication)
        for old, version in side_by_side(known, published):
            new = _member(schema, feeder, version, old) if version else None
            if new != old:
                yield old, new


def _member(schema: SharedSchema, feeder: Feeder, version: Version, old: Member | None) -> Member:
    row = jsontext.loads(version.data)
    given = zip(map(row.get, schema.table.key), schema.is_text, strict=True)
    values = [
        normalised(field) if text and isinstance(field, str) else field for field, text in given
    ]
    value = None if any(field in (None, "", []) for field in values) else key_of(values)
    sort_keys = near_matches.sort_keys(value, schema.is_text) if value else (None, None, None)
    if old and old.value == value:
        return Member._make((old.record_id, version.since, *old[2 : -len(sort_keys)], *sort_keys))
    identity = value or _unique_identity([], feeder, version.key)
    valued = (value, digest(value) if value else None, feeder.publication)
    id = record_id(identity)
    return Member(version.record_id, version.since, *valued, identity, id, None, id, *sort_keys)


def _separate_duplicates(
    database: Database, leased: SharedTable, feeder: Feeder
) -> Iterator[_MemberChange]:
    """Give new identities to a feeder's records that have the same values as another.

    A record that had the values first keeps them. Of those that came together, none is chosen.
    """
    with database.read() as conn:
        for duplicate, key in members.duplicates_in_source(
            conn, leased.id, feeder.id, feeder.table.name
        ):
            identity = _unique_identity(jsontext.loads(duplicate.identity), feeder, key)
            id = record_id(identity)
            new = duplicate._replace(
                identity=identity, identity_id=id, merged_into=None, group_id=id
            )
            yield duplicate, new


def _unique_identity(values: Sequence[Any], feeder: Feeder, key: str) -> str:
    return key_of([*values, {"source": feeder.name, "key": shown_key(key)}])


def _write(
    database: Database, leased: SharedTable, source_id: int, changes: Iterable[_MemberChange]
) -> None:
    for batch in batched(changes):
        put = [new for _, new in batch if new]
        gone = [old.record_id for old, new in batch if old and not new]
        with database.write() as conn:
            sharing.renew_lease(conn, leased)
            if not all(old and new and old._replace(since=new.since) == new for old, new in batch):
                sharing.renew_lease(conn, leased, searched=False)
            members.write(conn, leased.id, source_id, put, gone)


def normalised(text: str) -> str:
    """Return a text without case, accents or punctuation, and with single spaces.

    Nothing that tells two things apart is lost, such as a sign or a decimal point.
    """
    words = []
    for place, piece in enumerate(_ADDRESS.split(_IGNORED.sub("", text))):
        is_address = place % 2
        words += [unicodedata.normalize("NFKC", piece).casefold()] if is_address else _words(piece)
    return " ".join(words)


def _words(text: str) -> list[str]:
    text = _FEET.sub("'", _INCHES.sub('"', _APOSTROPHE.sub("", text)))
    text = _BEFORE_A_SMALL_NUMBER.sub(" ", text)
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", text).casefold())
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", text)).translate(_PLAIN)
    return _WORD.findall(text)
