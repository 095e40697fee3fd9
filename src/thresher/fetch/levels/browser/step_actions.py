"""Finds a step's element, in the page or in a frame, and acts on it as a person would."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from thresher.fetch.levels.browser import errors, page_scripts
from thresher.fetch.levels.browser.frames import Frames, has_document
from thresher.fetch.levels.browser.visit import Visit
from thresher.fetch.levels.script import Script
from thresher.model import urls
from thresher.source.steps import Step, filled

if TYPE_CHECKING:
    from playwright.async_api import ElementHandle, Frame

_STATES = ("usable", "disabled", "hidden", "absent")
_CAUSES = {
    "absent": "nothing matches it",
    "hidden": "what it matches is hidden",
    "disabled": "what it matches is disabled",
}
_FIRST_TRIAL_MS = 2_000.0
_OPTIONS_SHOWN = 20


class Obstacle(Exception):
    """Why a step cannot be done, with any details that differ from page to page."""

    def __init__(self, cause: str, *details: str, may_pass: bool = False) -> None:
        super().__init__(cause)
        self.cause, self.details, self.may_pass = cause, details, may_pass


class NotYet(Obstacle):
    """An obstacle that may go as the page changes."""


class Missing(NotYet):
    """The page does not show the step's element."""


class Covered(NotYet):
    """Something else, such as a banner, would get the click."""


class Unsteady(NotYet):
    """The element or the page does not hold still, or the machine is too busy to tell."""


@dataclass
class Target:
    """A step's element: its frame, and what `locate` in `steps.js` says of it."""

    frame: Frame
    facts: dict[str, Any]


class Actions:
    """Does single steps on one tab."""

    def __init__(self, frames: Frames, visit: Visit, script: Script) -> None:
        self._frames, self._visit, self._script = frames, visit, script
        self._page, self._trial_ms = frames.main.page, _FIRST_TRIAL_MS

    @property
    def own_frames(self) -> list[Frame]:
        """The page, and those of its frames that are not another site's."""
        network, main = self._visit.network, self._frames.main
        inner = (frame for frame in self._page.frames if frame is not main and has_document(frame))
        own = ((frame, _url_of(frame)) for frame in inner)
        return [main, *(f for f, url in own if urls.is_web(url) and network.is_first_party(url))]

    async def find(self, step: Step) -> Target:
        """Return a step's element if it can be used now. Raises Obstacle."""
        text, states = step.text and self._filled(step.text), ["absent"]
        for frame in await self._frames_of(step):
            facts = await self._frames.call(
                frame, "locate", css=step.css, text=text, action=step.action
            )
            if facts is None and frame is self._frames.main:
                raise Obstacle("the browser cannot read this selector")
            if facts and facts["state"] == "usable":
                return Target(frame, facts)
            states += [facts["state"]] if facts else []
        state = min(states, key=_STATES.index)
        raise (NotYet if state == "disabled" else Missing)(_CAUSES[state])

    async def shows(self, css: str) -> bool:
        """Return True if the page, or one of its own frames, shows such an element."""
        for frame in self.own_frames:
            facts = await self._frames.call(frame, "locate", css=css, action="wait_for")
            if facts and facts["state"] == "usable":
                return True
        return False

    async def act(self, step: Step, target: Target, *, is_last: bool) -> bool:
        """Do a step on its element. Return False if all was as it asks already. Raises Obstacle."""
        frames = self._frames
        handle = await frames.in_time(target.frame.evaluate_handle(page_scripts.TARGET))
        element = handle.as_element()
        assert element
        if step.fill:
            text = self._value(step, target)
            if self._has_secret(step):
                await frames.call(target.frame, "keepOutOfHtml")
            await self._fill(element, text, target, leaves=is_last)
        elif step.select:
            option = _option(self._value(step, target), target)
            if option["selected"]:
                return False
            await frames.in_time(element.select_option(index=option["index"], force=True))
        elif step.check or step.uncheck:
            if target.facts["isOn"] is None:
                raise Obstacle("what it matches is not a checkbox. Use `click`")
            if target.facts["isOn"] == bool(step.check):
                return False
            await frames.in_time(element.evaluate("box => box.click()"))
        elif step.scroll:
            await frames.in_time(element.evaluate("to => to.scrollIntoView({block: 'center'})"))
        else:
            await self._point_at(element, target, clicks=bool(step.click))
        return True

    async def is_gone(self, target: Target) -> bool:
        """Return True if the element of the latest step no longer shows."""
        frame = target.frame
        return frame.is_detached() or bool(await self._frames.call(frame, "isTargetGone"))

    async def press(self, key: str) -> None:
        """Press a key in whatever has the focus."""
        await self._frames.in_time(self._page.keyboard.press(key))

    def _filled(self, written: str) -> str:
        return filled(written, self._script.values, self._script.secrets.expand)

    def _value(self, step: Step, target: Target) -> str:
        """Return the text to enter. Raises Obstacle if this host may not see its secret."""
        if self._has_secret(step) and not self._visit.owns(url := _url_of(target.frame)):
            origin = urls.origin_of(url) if urls.is_web(url) else "its frame"
            remedy = "If it may have them, add it to fetch.share_credentials"
            raise Obstacle(f"{origin} is not given this source's secrets. {remedy}")
        return self._filled(step.value or "")

    def _has_secret(self, step: Step) -> bool:
        return bool(step.value and self._script.secrets.expand(step.value) != step.value)

    async def _fill(self, box: ElementHandle, text: str, target: Target, *, leaves: bool) -> None:
        if not target.facts["isTextBox"]:
            other = "select" if target.facts["options"] is not None else "check` or `click"
            raise Obstacle(f"what it matches is not a text box. Use `{other}`")
        try:
            await self._frames.in_time(box.fill(text, force=True))
        except Exception as error:
            if "Malformed value" in str(error) or "Cannot type text" in str(error):
                form = "Write a number as 1.5, and a date as 2026-12-31"
                raise Obstacle(f"the box does not take such a value. {form}") from None
            raise
        # Older scripts listen for keys, or for the change that only leaving a box announces.
        await self._frames.in_time(box.dispatch_event("keyup"))
        if leaves:
            await self._frames.in_time(box.evaluate("box => box.blur()"))

    async def _point_at(self, element: ElementHandle, target: Target, *, clicks: bool) -> None:
        """Hover or click. A trial comes first, as a click that timed out may have happened."""
        from playwright.async_api import TimeoutError as NotInTime

        try:
            await element.hover(timeout=self._trial_ms, trial=clicks)
        except NotInTime:
            if over := await self._frames.call(target.frame, "cover"):
                raise Covered(f"{over[:60]} lies over it. Close that in an earlier step") from None
            self._trial_ms = min(2 * self._trial_ms, 1000 * self._visit.timeout / 2)
            raise Unsteady("it keeps moving, or cannot be scrolled into sight") from None
        try:
            if clicks:
                await self._frames.in_time(element.click(timeout=0, no_wait_after=True))
        except Exception as error:
            if not errors.is_lost_frame(error):  # as when the click closes its own frame
                raise

    async def _frames_of(self, step: Step) -> list[Frame]:
        if not step.frame:
            return self.own_frames
        found: list[Frame] = []
        for frame in filter(has_document, self._page.frames):  # each comes after its parent
            if (parent := frame.parent_frame) and (
                parent in found
                or await self._frames.call(
                    parent, "frameMatches", element=await frame.frame_element(), css=step.frame
                )
            ):
                found.append(frame)
        if not found:
            raise Missing(f"no frame matches {step.frame}")
        return found


def _option(wanted: str, target: Target) -> dict[str, Any]:
    """Return the option that has this value, or else this label. Raises Obstacle."""
    options: list[dict[str, Any]] | None = target.facts["options"]
    if options is None:
        raise Obstacle(
            "what it matches is no <select>. Use one `click` to open it, and one to choose"
        )
    label = wanted.casefold().split()
    found = [option for option in options if option["value"] == wanted]
    found += [option for option in options if option["label"].casefold().split() == label]
    if not found:
        labels = ", ".join(option["label"][:40] for option in options[:_OPTIONS_SHOWN])
        raise NotYet(
            "it has no option with that value or label", f"its options: {labels or 'none'}"
        )
    return found[0]


def _url_of(frame: Frame) -> str:
    """Return a frame's URL, or its parent's if that has written the frame's content."""
    while frame.url.startswith("about:") and frame.parent_frame:
        frame = frame.parent_frame
    return frame.url
