"""Move about a page's tree, from element to element."""

from collections.abc import Iterable
from itertools import takewhile

from turbohtml import Element, Node


def children(node: Node) -> list[Element]:
    """Return a node's child elements."""
    return [child for child in node.children if isinstance(child, Element)]


def parent(element: Element) -> Element | None:
    """Return the parent element, or None at the top."""
    return element.parent if isinstance(element.parent, Element) else None


def classes(element: Element) -> list[str]:
    """Return an element's class names."""
    return (element.attr("class") or "").split()


def is_within(element: Element, scope: Node) -> bool:
    """Return True if `scope` is an ancestor of the element."""
    return any(ancestor == scope for ancestor in element.ancestors)


def nodes_at(element: Element, path: str) -> list[Node | str]:
    """Return the nodes that an XPath finds, or none if it gives a single value."""
    found = element.xpath(path)
    return found if isinstance(found, list) else []


def ancestors_within(element: Element, scope: Node) -> list[Element]:
    """Return the element's ancestors below `scope` and the body, the nearest first."""
    return _inside_body(takewhile(lambda node: node != scope, element.ancestors))


def previous(element: Element) -> Element | None:
    """Return the previous sibling element, if there is one."""
    return next((node for node in element.previous_siblings if isinstance(node, Element)), None)


def lineage(element: Element) -> list[Element]:
    """Return the element and then its ancestors below the body."""
    return _inside_body([element, *element.ancestors])


def _inside_body(nodes: Iterable[Node]) -> list[Element]:
    elements = (node for node in nodes if isinstance(node, Element))
    return [element for element in elements if element.tag not in ("html", "body")]
