"""Dead letters: the groups, one group, and one letter."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from thresher.api.browsing.captures import archived_among
from thresher.console import news
from thresher.console.context import ServedDep
from thresher.console.endpoints import dead
from thresher.console.endpoints.dead import SomeLetters
from thresher.console.rendering import render
from thresher.console.subjects import Id, MaybeId, Offset, Word
from thresher.store import sources

router = APIRouter(include_in_schema=False)


@router.get("/dead")
def dead_page(
    request: Request,
    served: ServedDep,
    which: SomeLetters,
    source: Word | None = None,
    offset: Offset = 0,
    after: MaybeId = None,
) -> HTMLResponse:
    shown = {"which": which, "source": source or None, "errands": news.of(served, source)}
    if which.reason is not None:
        letters = dead.list_letters(served, which, after)
        return render(request, "dead/group.html", status=200, letters=letters, **shown)
    with served.database.read() as conn:
        names = sources.names(conn)
    groups = dead.list_groups(served, which, offset)
    return render(request, "dead/groups.html", status=200, groups=groups, names=names, **shown)


@router.get("/dead/{id}")
def letter_page(request: Request, served: ServedDep, id: Id) -> HTMLResponse:
    found = dead.get_letter(served, id)
    suspect, errands = found.letter.suspect, news.of(served, found.letter.source)
    with served.database.read() as conn:
        kept = archived_among(conn, (suspect.old_capture, suspect.new_capture) if suspect else ())
    return render(request, "dead/letter.html", found=found, errands=errands, kept=kept)
