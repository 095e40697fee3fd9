"""A bounded sample of a table's records, taken as they stream past, to compare changes with."""

from thresher.store.published.history import StagedPart, Version

MOST_UNCHANGED = 200
_MOST_PUBLISHED, _MOST_LOST = 1_000, 5_000
_MOST_CHARACTERS = 20_000_000


class Sample:
    def __init__(self) -> None:
        self.published: list[str] = []
        # Each is an extraction, and a record that it bears out.
        self.unchanged: list[tuple[bytes, str]] = []  # that the run read
        self.unread: list[tuple[bytes, str]] = []
        self.reread: list[tuple[Version, Version]] = []  # as published, and as another page has it
        self.lost: list[Version] = []  # that no page gives a valid row for
        self.lost_count = 0
        self._room = _MOST_CHARACTERS

    def see_published(self, old: Version) -> None:
        if len(self.published) < _MOST_PUBLISHED and self._fits(old.data):
            self.published.append(old.data)

    def see_unchanged(self, old: Version, part: StagedPart) -> None:
        known = self.unchanged if part.is_news else self.unread
        if len(known) < MOST_UNCHANGED and self._fits(old.data):
            known.append((part.extraction_id, old.data))
            if part.extraction_id != old.extraction_id and not part.doubt:
                self.reread.append(
                    (old, old._replace(extraction_id=part.extraction_id, url=part.url))
                )

    def see_lost(self, old: Version) -> None:
        self.lost_count += 1
        if len(self.lost) < _MOST_LOST and self._fits(old.data):
            self.lost.append(old)

    def _fits(self, data: str) -> bool:
        self._room -= len(data)
        return self._room > 0
