"""Where a flow's boxes and lines go. Read by rows, left to right, they are in the nodes' order."""

from collections.abc import Sequence
from typing import NamedTuple

from thresher.queries.flows import Node

WIDTH, HEIGHT = 208, 42
_COLUMN, _ROW, _MARGIN = WIDTH + 36, HEIGHT + 8, 4
_LETTERS = 26


class Box(NamedTuple):
    """One job in the drawing of a flow, or the fold of its hidden children."""

    node: Node
    is_fold: bool  # it stands for the node's children that are left out
    x: int
    y: int
    line: str  # from its parent, as an SVG path

    @property
    def label(self) -> str:
        """The end of its URL, which is what tells a site's pages apart."""
        path = "/" + "".join(self.node.url.split("/", 3)[3:])
        text = path if self.node.generation else self.node.host.removesuffix(":443") + path
        return text if len(text) <= _LETTERS else "…" + text[1 - _LETTERS :]


class Graph(NamedTuple):
    """The boxes of a flow, and the size that they take."""

    boxes: list[Box]
    width: int
    height: int


def lay_out(nodes: Sequence[Node]) -> Graph:
    """Place a flow's nodes, with a column for each generation and a row for each branch."""
    boxes: list[Box] = []
    ancestors: list[Box] = []

    def place(node: Node, *, is_fold: bool) -> Box:
        parent = ancestors[-1] if ancestors else None
        x = _MARGIN + len(ancestors) * _COLUMN
        y = boxes[-1].y + (_ROW if boxes[-1] is not parent else 0) if boxes else _MARGIN
        boxes.append(Box(node, is_fold, x, y, _line(parent, x, y) if parent else ""))
        return boxes[-1]

    def close_down_to(generation: int) -> None:
        while len(ancestors) > generation:
            if ancestors[-1].node.fold:
                place(ancestors[-1].node, is_fold=True)
            ancestors.pop()

    for node in nodes:
        close_down_to(node.generation)
        ancestors.append(place(node, is_fold=False))
    close_down_to(0)
    right, bottom = max((b.x for b in boxes), default=0), max((b.y for b in boxes), default=0)
    return Graph(boxes, right + WIDTH + _MARGIN, bottom + HEIGHT + _MARGIN)


def _line(parent: Box, x: int, y: int) -> str:
    start, middle = parent.x + WIDTH, (parent.x + WIDTH + x) // 2
    if y == parent.y:
        return f"M{start} {y + HEIGHT // 2}H{x}"
    return f"M{middle} {parent.y + HEIGHT // 2}V{y + HEIGHT // 2 - 8}q0 8 8 8H{x}"
