"""A shop's whole page around some main content."""

_MENU = "".join(f'<li><a href="#{number}">Department number {number}</a>' for number in range(200))
_SMALL_PRINT = "All prices include tax, and delivery is free over £50. " * 30


def in_layout(main, title="Acme Shop"):
    return (
        f"<html><head><title>{title}</title></head><body><nav><ul>{_MENU}</ul></nav>"
        f'<main>{main}</main><div class="page-footer">{_SMALL_PRINT}</div></body></html>'
    )
