"""A run's gaps and their causes, which decide its status, removals, watermark and stale rows."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple, Self

from thresher.model.run import Options, Status


class Cause(StrEnum):
    """Why a page, or the list that it begins, cannot be trusted."""

    FAILED = "failed"
    DISALLOWED = "disallowed"
    DETOUR = "detour"
    IN_PART = "in_part"

    GONE = "gone"
    NOTHING = "nothing"
    REDIRECTS = "redirects"
    REPEATS = "repeats"
    CUT = "cut"
    ERRORS = "errors"
    STILL_SHOWN = "still_shown"
    UNLISTED = "unlisted"
    SCRIPT_LINK = "script_link"
    NO_CURSOR = "no_cursor"
    UNLINKED = "unlinked"
    UNLINKED_UNREAD = "unlinked_unread"
    SHORT_PAGE = "short_page"
    LEADS_AWAY = "leads_away"
    ANOTHER_ROW = "another_row"
    FRAME = "frame"
    STYLED = "styled"

    SHORT_COUNT = "short_count"
    ENDED_EARLY = "ended_early"
    OVERLAP = "overlap"
    TIES = "ties"
    STEP = "step"
    MOVING = "moving"

    COARSE_KEY = "coarse_key"
    SIGNED_OUT = "signed_out"
    NO_SESSION = "no_session"

    PENDING = "pending"
    HOPS = "hops"
    NEW_FAILURE = "new_failure"

    @property
    def rule(self) -> "CauseRule":
        """What a gap with this cause means for a run."""
        return _RULES[self]

    @staticmethod
    def from_reason(reason: str) -> "Cause | None":
        """Return the cause behind a dead letter, which stores only the cause's reason."""
        return _BY_REASON.get(reason)


class CauseRule(NamedTuple):
    """What a gap with one cause keeps, how it is worded, and what ends it."""

    # page: what that page gave and led to. list: the rows that the list may have skipped.
    # site: every page that the run did not reach, as any might lie behind it.
    # source: nothing. It is about the source's rules, so a dismissal holds for every page and run.
    covers: Literal["page", "list", "site", "source"]
    reason: str
    remedy: str
    # What ends the doubt, short of the site being mended. With none, it has no letter of its own.
    believed: Literal["in time", "if dismissed"] | None = None
    withholds: bool = False  # what the page now says is not published


_RULES = {
    Cause.FAILED: CauseRule("page", "the page failed", "See its dead letter"),
    Cause.DISALLOWED: CauseRule(
        "page", "the page is now disallowed", "See robots.txt, and `thresher hosts`", "if dismissed"
    ),
    Cause.DETOUR: CauseRule(
        "page",
        "the page now redirects to one that is not read",
        "If it has moved to another host, add that to `hosts`",
        "if dismissed",
        True,
    ),
    Cause.IN_PART: CauseRule("page", "the page was read only in part", "See its dead letter"),
    Cause.GONE: CauseRule(
        "page", "the page is gone, though still linked", "See whether it moved", "in time", True
    ),
    Cause.NOTHING: CauseRule(
        "page",
        "the page gives nothing now",
        "If it is rightly empty, set `empty_if`",
        "in time",
        True,
    ),
    Cause.REDIRECTS: CauseRule(
        "page", "the page now redirects to another", "See whether it moved", "in time", True
    ),
    Cause.REPEATS: CauseRule(
        "page", "the page now repeats another", "Compare the two on the site", "in time", True
    ),
    Cause.LEADS_AWAY: CauseRule(
        "page",
        "the joined page redirects to a home, listing, login or error page",
        "If that is the row's own page, make the joined kind's `match` the first that fits it. "
        "If the row has gone, it is left out",
        "if dismissed",
        True,
    ),
    Cause.ANOTHER_ROW: CauseRule(
        "page",
        "the joined page redirects to another row's page",
        "If the two rows rightly share that page, the next run can complete both from it",
        "if dismissed",
        True,
    ),
    Cause.CUT: CauseRule("page", "the page is cut short", "See where it ends", "in time", True),
    Cause.ERRORS: CauseRule(
        "page", "the reply has errors beside its rows", "See what the site says", "in time"
    ),
    Cause.STILL_SHOWN: CauseRule(
        "page",
        "the page still shows records that it no longer yields",
        "Mend `each` or `follow`",
        "if dismissed",
    ),
    Cause.UNLISTED: CauseRule(
        "page",
        "a row's JSON lacks the list of its children",
        "Mend their `each`. If a row with none leaves the key out, write it as KEY || `[]`",
        "in time",
    ),
    Cause.SCRIPT_LINK: CauseRule(
        "page",
        "follow: the link runs a script, and cannot be followed",
        "Use `paginate`, or `click` in a browser",
        "if dismissed",
    ),
    Cause.NO_CURSOR: CauseRule(
        "page", "paginate: the reply lacks the cursor's path", "Mend `paginate.json`", "in time"
    ),
    Cause.UNLINKED: CauseRule(
        "page",
        "the page no longer leads to a listing that still has records",
        "Mend `follow` or `paginate`, or add that listing to `start`",
        "if dismissed",
    ),
    Cause.UNLINKED_UNREAD: CauseRule(
        "page",
        "the page no longer leads to a listing, which cannot be read to see if it has gone",
        "See that listing on the site",
        "in time",
    ),
    Cause.SHORT_COUNT: CauseRule(
        "list", "the list has fewer rows than its total", "Check `paginate`", "in time"
    ),
    Cause.ENDED_EARLY: CauseRule(
        "list", "paging ended though the site says there is more", "Check `paginate`", "in time"
    ),
    Cause.SHORT_PAGE: CauseRule(
        "page", "the page is short, in the middle of its list", "See it on the site", "in time"
    ),
    Cause.OVERLAP: CauseRule(
        "list",
        "the same rows are on two pages of the list, so others may be on none",
        "Sort the list by something unique, such as its id",
        "in time",
    ),
    Cause.TIES: CauseRule(
        "list",
        "the same rows are on two pages of the list, and others are on none",
        "Sort the list by something unique, such as its id",
        "if dismissed",
    ),
    Cause.STEP: CauseRule(
        "list",
        "paginate: pages are shorter than `step`, so rows are skipped",
        "Set `step: rows`",
        "if dismissed",
    ),
    Cause.MOVING: CauseRule(
        "list",
        "rows are missing where they may have moved to another page",
        "A run in which the list holds still settles it",
        "if dismissed",
    ),
    Cause.FRAME: CauseRule(
        "page",
        "a frame of the page has rows, and was not read",
        "`follow` it with {css: iframe, attr: src, page: KIND}, or set `fetch.levels: [browser]`",
        "if dismissed",
    ),
    Cause.STYLED: CauseRule(
        "page",
        "a linked style sheet strikes or hides the number that a field takes",
        "Narrow the field's selector to the number that is meant",
        "if dismissed",
    ),
    Cause.SIGNED_OUT: CauseRule(
        "source",
        "a host or provider was not sent the source's credentials, so its pages may be a guest's",
        "If it may have them, list it in `fetch.share_credentials`",
        "if dismissed",
    ),
    Cause.NO_SESSION: CauseRule(
        "source",
        "the login's cookies do not reach a host, so its pages may be a guest's",
        "Sign in at that host, with `login.url`",
        "if dismissed",
    ),
    Cause.COARSE_KEY: CauseRule(
        "source",
        "rows that differ have the same `key`, so only one of them is kept",
        "Add the fields that tell them apart to `key`",
        "if dismissed",
    ),
    Cause.PENDING: CauseRule(
        "site", "the page was not fetched", "Mend what stopped the run, and run it again"
    ),
    Cause.HOPS: CauseRule(
        "site",
        "`limits.hops` stopped the run before this page",
        "If the links never end, `deny` them or set `depth`; otherwise raise `limits.hops`",
    ),
    Cause.NEW_FAILURE: CauseRule(
        "site",
        "the page is new and has never been read, so what is out of reach may be behind it",
        "Mend the page, or dismiss its dead letter",
    ),
}
_BY_REASON = {rule.reason: cause for cause, rule in _RULES.items()}
LOST_LINKS = (Cause.UNLINKED, Cause.UNLINKED_UNREAD)
STRAY_JOINS = (Cause.LEADS_AWAY, Cause.ANOTHER_ROW)
WITHHOLDING = tuple(cause for cause in Cause if cause.rule.withholds)


class WordedEnum(StrEnum):
    """An enum whose members each have a stored name, and the `wording` that users read."""

    wording: str

    def __new__(cls, stored: str, wording: str = "") -> Self:
        member = str.__new__(cls, stored)
        member._value_, member.wording = stored, wording
        return member


class RemovalEvidence(WordedEnum):
    """What showed that a record has gone, as `changes` and `trace` give it."""

    NOT_ON_PAGE = "not_on_page", "its page was read, and no longer has it"
    PAGE_GONE = "page_gone", "its page is gone"
    PAGE_MOVED = "page_moved", "its page has moved to one that does not have it"
    NOT_LINKED = "not_linked", "the pages that led to it no longer do"
    CONFIRMED = "confirmed", "its page was in doubt, and read the same for `checks.confirm_after`"
    DISMISSED = "dismissed", "its page was in doubt, and the dead letter was dismissed"
    EDITED = "edited", "the source was edited, and no longer yields it"
    DROPPED = "dropped", "its page has it, and a `transform` drops it"
    OUT_OF_REACH = "out_of_reach", "no page that the source reaches has it"
    ROLLBACK = "rollback", "the run that created it was rolled back"


class Gap(NamedTuple):
    """A page or list that a run could not vouch for."""

    cause: Cause
    url: str
    page: bytes = b""
    job: int = 0
    detail: str = ""  # the gap is the same in two runs only if this is
    is_failure: bool = False  # its page has a dead letter already
    dismissed: bool = False  # a person has dismissed that letter

    @property
    def has_its_own_letter(self) -> bool:
        """True if a dead letter is filed for the gap, and not for its page's failure."""
        return bool(self.cause.rule.believed) and not self.is_failure


@dataclass
class Coverage:
    """A run's gaps, and what they keep. Extractions are named by their ids."""

    options: Options
    gaps: list[Gap] = field(default_factory=list)
    believed: list[Gap] = field(default_factory=list)  # gaps whose doubt has ended
    # The extractions that stay published, with stale rows, and the gap that keeps each.
    doubted: dict[bytes, Gap] = field(default_factory=dict)
    # By the record's table and id.
    removals: dict[tuple[str, bytes], RemovalEvidence] = field(default_factory=dict)
    fills: set[int] = field(default_factory=set)  # the jobs of looks that found further rows
    notes: list[str] = field(default_factory=list)
    is_fresh: bool = True  # no list was passed over as not due

    @property
    def is_complete(self) -> bool:
        """True if a page that the run did not reach, and that no gap keeps, is out of reach."""
        has_site_gap = any(gap.cause.rule.covers == "site" for gap in self.gaps)
        return self.options.covers_the_site and not has_site_gap

    @property
    def moves_the_watermark(self) -> bool:
        """True if no row can have been missed. Rejected rows are archived, for a replay."""
        missed = any(gap.cause != Cause.IN_PART and not gap.dismissed for gap in self.gaps)
        return self.options.kind == "full" and self.is_fresh and not missed

    def status(self, open_letters: int) -> Status:
        """Return the status of a run that can publish. A page that failed counts by its letter."""
        fell_short = any(
            gap.has_its_own_letter or gap.cause.rule.covers == "site" for gap in self.gaps
        )
        return "partial" if fell_short or open_letters else "ok"
