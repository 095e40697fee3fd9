"""Ways about a page's tree, from element to element."""

from itertools import takewhile

from turbohtml import Element, Node


def children(node: Node) -> list[Element]:
    return [child for child in node.children if isinstance(child, Element)]


def parent(element: Element) -> Element | None:
    return element.parent if isinstance(element.parent, Element) else None


def classes(element: Element) -> list[str]:
    return (element.attr("class") or "").split()


def is_within(element: Element, scope: Node) -> bool:
    return any(above == scope for above in element.ancestors)


def nodes_at(element: Element, path: str) -> list[Node | str]:
    found = element.xpath(path)
    return found if isinstance(found, list) else []


def ancestors_within(element: Element, scope: Node) -> list[Element]:
    """The nearest first."""
    inside = takewhile(lambda one: one != scope, element.ancestors)
    return [one for one in inside if isinstance(one, Element) and one.tag not in ("html", "body")]


def previous(element: Element) -> Element | None:
    return next((one for one in element.previous_siblings if isinstance(one, Element)), None)


def lineage(element: Element) -> list[Element]:
    """Itself, and then its ancestors within the body."""
    line = [element, *element.ancestors]
    return [one for one in line if isinstance(one, Element) and one.tag not in ("html", "body")]
