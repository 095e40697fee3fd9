"""Give a browser a job's steps, and keep the screenshot of one that failed."""

import time
from dataclasses import replace

from thresher.crawl.jobs.reader import PageReader
from thresher.crawl.session import Session
from thresher.extract import json_replies
from thresher.extract.document import Document
from thresher.fetch.level_client import LevelClient
from thresher.fetch.levels.base import Answer, Ask
from thresher.fetch.levels.script import SIGNED_OUT, Script, StepFailed
from thresher.model.capture import SCREENSHOT, Exchange, Response
from thresher.model.job import Job
from thresher.source.source import Source


def with_script(
    ask: Ask, job: Job, client: LevelClient, session: Session, reader: PageReader, source: Source
) -> Ask:
    """Add the steps of the job's kind, and have the browser stop waiting once a login lapses."""
    login, is_ready = session.login, ask.is_ready

    def has_lapsed(answer: Answer) -> bool:
        return bool(login and login.has_lapsed(client.response(job.request, answer)))

    def verdict(answer: Answer) -> str:
        if has_lapsed(answer):
            return SIGNED_OUT
        return reader.extract(job, client.response(job.request, answer)).verdict

    def refusal(url: str) -> str | None:
        if not source.scope.admits(url):
            return "is out of scope. Add its host to `hosts`"
        try:
            return "`deny` matches" if source.denies(url) else None
        except TimeoutError:
            return "`deny` takes too long to match"

    if source.spec.login and source.spec.login.steps:
        ask = replace(ask, is_ready=lambda answer: has_lapsed(answer) or is_ready(answer))
    if not (ask.page and ask.page.steps):
        return ask
    steps = job.request.steps
    values, is_later_page = (dict(steps.values), steps.is_later_page) if steps else ({}, False)
    secrets = session.levels.http.builder.site_secrets
    return replace(
        ask,
        script=Script(ask.page.steps, secrets, refusal, values, verdict, _error_in, is_later_page),
    )


def _error_in(body: bytes) -> str | None:
    reply = Document(Response("", 200, (("Content-Type", "application/json"),), body, 0))
    said = json_replies.reported_error(reply)
    return (said.detail if said else "it failed") if json_replies.admits_failure(reply) else None


def screenshot_of(error: Exception, job: Job, reader: PageReader) -> Exchange | None:
    """Return a failed step's screenshot as something to archive, unless its page forbids that."""
    if not (isinstance(error, StepFailed) and (picture := error.screenshot)):
        return None
    url, at, page = job.request.url, time.time(), error.page
    if page and reader.forbids_archiving(Response(url, 200, page.headers, page.body, at)):
        return None
    headers = (("Content-Type", "image/png"), ("Content-Length", str(len(picture))))
    response = Response(SCREENSHOT + url, 200, headers, picture, at)
    return Exchange("GET", (), b"", response, "HTTP/1.1 200 OK", picture, level="browser")
