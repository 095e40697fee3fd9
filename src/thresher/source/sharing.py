"""How a source's table feeds one that it shares with other sources."""

from thresher.source.values import Name, Section


class Share(Section):
    """A table that several sources feed."""

    table: Name
    """Its name."""


Shared = Share
