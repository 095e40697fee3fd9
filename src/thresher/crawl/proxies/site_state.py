"""The state that hosts keep for a visitor: which session has it, and which requests made it.

A cookie may only name state that the server holds, so no cookie can be copied or compared. Another
session gets the same state by sending the same requests.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import parse_qsl

import msgspec

from thresher.fetch.cookies import CookieJar
from thresher.model.capture import TEMPORARY_REDIRECTS
from thresher.model.context import FILE, INDEXES
from thresher.model.ids import digest
from thresher.model.job import Job, Result
from thresher.source.source import Source
from thresher.store.queue.proxy_state import Affinity, site_of

# Those of content networks, bot detectors and analytics, on which no page's content depends.
_STATELESS = re.compile(
    r"__cf_bm|_cfuvid|__cfruid|cf_clearance|ak_bmsc|bm_s[vz]|_abck|datadome|_ga(_\w+)?|_gid|_fbp"
)
_FEW_SETTERS, _MOST_SETTERS = 30, 200
_PARENTS_REMEMBERED = 30
_IDLE_SECONDS = 300  # after which a server may have forgotten a session

CookieValues = dict[tuple[str, str, str], str]  # by domain, path and name


def cookies_for(jar: CookieJar, host: str) -> CookieValues:
    """Return the cookies that may hold state for a host, on any path."""
    return {
        (cookie.domain, cookie.path, cookie.name): cookie.value
        for cookie in jar.for_host(_name(host).strip("[]"))
        if not _STATELESS.fullmatch(cookie.name)
    }


def is_get(job: Job) -> bool:
    """Return True if a job only asks for a URL, with no form, body or steps."""
    request = job.request
    return request.method == "GET" and not (request.from_form or request.steps)


class SiteState:
    """The affinity of each host that a worker holds, and of the other hosts of its site."""

    def __init__(self, source: Source) -> None:
        self._by_site: defaultdict[str, dict[str, Affinity]] = defaultdict(dict)
        self._changed: set[str] = set()
        self._leaf_kinds = {FILE} | {
            name
            for name, kind in source.spec.pages.items()
            if (kind.record or kind.fields) and not (kind.follow or kind.paginate or kind.parser)
        }

    def of(self, host: str) -> Affinity:
        """Return a host's affinity, which the caller may change."""
        self._changed.add(host)
        near = self._by_site[site_of(host)]
        return near.get(host) or near.setdefault(host, Affinity(host))

    def sharing(self, host: str) -> list[Affinity]:
        """Return the affinities of the hosts whose state may bear on this one, itself included."""
        return [
            other
            for other in self._by_site[site_of(host)].values()
            if other.keeps_state
            if other.shares_cookies or _name(other.host) == _name(host)
        ]

    def home(self, host: str) -> int | None:
        """Return the session that has a host's state, or None if it keeps none."""
        own = self.of(host).home
        return next((other.home for other in self.sharing(host)), None) if own is None else own

    def setters(self, host: str) -> list[int]:
        """Return, in order, the jobs that a session must have sent to have a host's state."""
        sharing = self.sharing(host)
        ids = [id for affinity in sharing for id in affinity.setters]
        return sorted(ids) if sharing[1:] else ids  # each host knows only its own order

    def sent_in(self, host: str, session: int) -> set[int]:
        """Return the jobs that a session has sent lately, as far as they are remembered."""
        return {
            id
            for affinity in self.sharing(host)
            if not _is_forgotten(affinity, session)
            for id in affinity.sent.get(session, ())
        }

    def is_leaf(self, job: Job) -> bool:
        """Return True if a job only reads records, so that no other page depends on its session."""
        return job.page_kind in self._leaf_kinds and is_get(job) and not job.meta.start

    def mark_sent(self, host: str, session: int, ids: Iterable[int] = ()) -> None:
        """Note that a session is in use, and has sent these jobs."""
        affinity, home = self.of(host), self.home(host)
        affinity.home, affinity.keeps_state = session if home is None else home, True
        earlier = [] if _is_forgotten(affinity, session) else affinity.sent.get(session, [])
        if ids:
            sent, setters = list(dict.fromkeys([*earlier, *ids])), set(self.setters(host))
            others = [id for id in sent if id not in setters]
            earlier = [*setters.intersection(sent), *others[-_PARENTS_REMEMBERED:]]
        affinity.sent[session], affinity.used_at[session] = earlier, round(time.time())

    def record(self, result: Result, before: CookieValues, after: CookieValues) -> None:
        """Note what a page that the site served may have done to its session's state."""
        job, affinity = result.job, self.of(result.job.host)
        if not (after or affinity.keeps_state):
            return
        changed = {key: value for key, value in after.items() if before.get(key) != value}
        affinity.shares_cookies |= any(domain.startswith(".") for domain, _, _ in changed)
        if effect := self._effect_of(result, changed):
            _add_setter(affinity, job.id, effect)
        is_parent = bool(effect) or not self.is_leaf(job)
        self.mark_sent(job.host, job.meta.session, [job.id] * is_parent)

    def _effect_of(self, result: Result, changed: CookieValues) -> str | None:
        """Name the state that a page may have set, so that two which set the same are known."""
        job, reading = result.job, result.reading
        if job.page_kind in INDEXES or job.meta.look or (result.status or 0) >= 400:
            return None
        if job.page_kind in self._leaf_kinds:
            acts = bool(changed and (job.meta.start or (reading and not reading.rows)))
            changed = changed if acts else {}
        else:
            is_empty = bool(reading and not (reading.rows or reading.links))
            acts = not is_get(job) or result.status in TEMPORARY_REDIRECTS or is_empty
            acts = job.meta.start or (acts and not (job.meta.turned or job.request.turn))
        if not (acts or changed):
            return None
        path, _, query = job.request.url.partition("?")
        names = (name for name, _ in (*parse_qsl(query), *(job.request.form or ())))
        action = [path, *names] if acts else []
        return digest(*action, *sorted(name for _, _, name in changed))[:4].hex()

    def take_changed(self) -> dict[str, str]:
        """Return, as JSON by host, the affinities that were in use since the last call."""
        changed = {host: msgspec.json.encode(self.of(host)).decode() for host in [*self._changed]}
        self._changed.clear()
        return changed

    def adopt(self, stored: Iterable[Affinity], held: Iterable[str]) -> None:
        """Take in the stored affinities, but for the hosts that this worker held already."""
        kept = set(held)
        for affinity in stored:
            if affinity.host not in kept:
                self._by_site[site_of(affinity.host)][affinity.host] = affinity


def _add_setter(affinity: Affinity, id: int, effect: str) -> None:
    """Add a setter. Past a few, forget one whose effect a later one has again, but no early one."""
    setters = affinity.setters
    setters[id] = effect
    if len(setters) > _FEW_SETTERS:
        affinity.has_few_setters = False
        latest = {effect: id for id, effect in setters.items()}
        later = list(setters)[_FEW_SETTERS // 2 :]
        outdone = [id for id in later if latest[setters[id]] != id]
        if outdone or len(setters) > _MOST_SETTERS:
            del setters[(outdone or later)[0]]


def _is_forgotten(affinity: Affinity, session: int) -> bool:
    is_idle = time.time() - affinity.used_at.get(session, 0) > _IDLE_SECONDS
    return is_idle and session != affinity.home and not affinity.trials


def _name(host: str) -> str:
    return host.rpartition(":")[0]
