"""Sign in by sending the form that a page's HTML has."""

from collections.abc import Collection

from yarl import URL

from thresher.crawl.jobs.navigation import Navigator
from thresher.crawl.login.grant import LoginRefused, unless_unavailable
from thresher.crawl.login.signs import shows
from thresher.extract import forms
from thresher.extract.document import Document
from thresher.extract.fields import excerpt
from thresher.fetch.cookies import Cookies
from thresher.model import urls
from thresher.model.request import Request
from thresher.source.login import Login
from thresher.source.source import Source


async def send_form(navigator: Navigator, login: Login, source: Source, cookies: Cookies) -> None:
    """Sign in, which leaves the login's cookies in the jar. Raises LoginRefused or FetchError."""
    url = urls.absolute(login.url) or ""
    had_cookies = bool(cookies.for_url(URL(url)))
    page = unless_unavailable(await navigator.open(Request(url)))
    document = Document(page.response, source=source)
    inputs = forms.input_names(document, login.form)
    if (
        not (forms.has_form(document, login.form, login.fill) if had_cookies else inputs)
        and (login.success or page.response.url != url)
        and _is_signed_in(document, login, login.fill)
    ):
        return  # the cookies of an interrupted run still hold
    reply = unless_unavailable(
        await navigator.submit(page, login.form, tuple(login.fill.items()), source)
    ).response
    # The form is known again by inputs that it really has, whatever `fill` calls them.
    known = [name for name in login.fill if name in inputs]
    if not _is_signed_in(Document(reply, source=source), login, known or inputs):
        sign = f"no `{login.success}`" if login.success else "the form again"
        reason = f"the next page (HTTP {reply.status}) shows {sign}. Check `login.fill`"
        if unknown := ", ".join(name for name in login.fill if name not in inputs):
            reason += f": the form has no input {unknown}, but {excerpt(', '.join(inputs))}"
        raise LoginRefused(reason)


def _is_signed_in(document: Document, login: Login, inputs: Collection[str]) -> bool:
    """Return True if a page shows `success`, or else lacks the form with these inputs."""
    if login.success:
        return shows(document, login.success)
    return document.response.status < 300 and not forms.has_form(document, login.form, inputs)
