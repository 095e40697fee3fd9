"""What marks a value as a former one, such as the price before a sale."""

import re
from functools import lru_cache

from thresher.assist.signs import described
from thresher.assist.tree import lineage, parent
from thresher.extract.markup import Element

STRUCK_TAGS = "del, s, strike"
STRUCK = f'{STRUCK_TAGS}, [style*="line-through"], .line-through'
OLD_WORDS = frozenset(
    re.findall(
        r"\w+",
        """old was previous previously prev before former formerly original originally compare
        strike strikethrough struck crossed rrp msrp yesterday uvp statt vorher streichpreis ancien
        avant barre barré antes anterior precedente""",
    )
)
_OLD = re.compile(rf"\b({'|'.join(sorted(OLD_WORDS))}|strike\w*|line through|list price)\b")


def says_old(words: str) -> bool:
    return _OLD.search(words) is not None


@lru_cache(maxsize=5_000)
def is_old(element: Element) -> bool:
    """Whether it shows what a value was, and not what it is."""
    for one in lineage(element)[:3]:
        if one.matches(STRUCK) or (len(one.text) < 200 and says_old(described(one))):
            return True
    if "regular" in described(element) and (above := parent(element)) is not None:
        return above.select_one("[class*=sale], [class*=special]") not in (None, element)
    return False
