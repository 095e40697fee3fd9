"""`thresher budget`: the spending at paid levels, and its caps."""

import re

from thresher import api
from thresher.cli import output
from thresher.cli.options import Json, argument, flag, option
from thresher.model.errors import UsageError


def budget(
    provider: str | None = argument("[PROVIDER]", "Default: all.", default=None),
    days: int = option("N", "How far back.", default=1, min=1, max=36_500),
    cap: str | None = option("N", "Store a daily cap: 0 stops all; none lifts it.", "--set"),
    resume: bool = flag("--resume", "Use it again after its quota ran out."),
    as_json: Json = False,
) -> None:
    """Show who spent what at paid levels."""
    if (cap is not None or resume) and not provider:
        raise UsageError("name the provider, as in: thresher budget scrapfly --set 0")
    if cap is not None and not re.fullmatch("[0-9]{1,12}|none", cap):
        raise UsageError("--set takes a whole number of credits, or none.")
    if provider and cap is not None:
        api.budget.set_budget(provider, None if cap == "none" else int(cap))
    if provider and resume:
        api.budget.resume_provider(provider)
    found = api.budget.budget(provider, days)
    if as_json:
        output.print_json(found)
        return
    rows = []
    for spending in found:
        credits = spending["spent"], spending["limit"], spending["left"]
        rows.append((spending["day"], spending["provider"], "(all)", *credits))
        for share in spending["sources"]:
            unsettled = f" ({share['unsettled']} unsettled)" if share["unsettled"] else ""
            rows.append(("", "", share["source"], f"{share['spent']}{unsettled}", "", ""))
    output.print_table(("day (UTC)", "provider", "source", "spent", "limit", "left"), rows)
    for spending in found:
        if spending["off_until"]:
            until = f"{spending['off_until']:%H:%M} UTC"
            output.say(
                f"{spending['provider']} is off until {until}: its account has no credits left."
            )
