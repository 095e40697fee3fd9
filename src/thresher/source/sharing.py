"""How a source's table feeds one that it shares with other sources."""

from typing import Annotated

import pydantic

from thresher.source.values import Name, Section, Texts, shorthand


class Share(Section):
    """A table that several sources feed."""

    table: Name
    """Its name."""
    priority: int = pydantic.Field(default=0, ge=-(10**9), le=10**9)
    """Each field comes from the source of highest priority that has a value."""
    match: Texts = ()
    """Fields that, once normalised, make two sources' records one. Default: an equal key."""


Shared = Annotated[Share, shorthand("table", Share)]
