"""Recognise the words and names that mark a price as old, reduced or for members only."""

import re
from functools import lru_cache

from turbohtml import Element, Node

from thresher.extract.layout.class_names import attribute_words, meaningful_words
from thresher.extract.layout.tree import lineage, parent

STRUCK_TAGS = "del, s, strike"
STRUCK = f'{STRUCK_TAGS}, [style*="line-through"], .line-through'
OLD_WORDS = frozenset(
    re.findall(
        r"\w+",
        """old was previous previously prev before former formerly original originally compare
        strike strikethrough struck crossed rrp msrp yesterday uvp statt vorher streichpreis ancien
        avant barre barré antes anterior precedente vortag bisher ehemals listino""",
    )
)
_OLD = re.compile(rf"\b({'|'.join(sorted(OLD_WORDS))}|strike\w*|line through|list price)\b|^list:")
_LAST_WORDS = re.compile(r"[^\d.!|·]*$")
_AMOUNT = re.compile(
    r"\D{0,15}(?:[$£€¥₹]\s?\d[\d\s.,']*|\d[\d\s.,']*(?:[.,]\d\d|\s?[$£€¥₹]))\D{0,6}"
)
# Beside a reduced price, these too name the price that it was reduced from.
_USUAL = re.compile(r"\b(regular|list|normal|standard|usual|retail|full|base|last|prior|open)\b")
_NOW = {"now", "jetzt", "ahora"}  # "Now £9" is a sale price, but "Buy now" beside one is no sign
_SAVING = re.compile(r"\b(sav(e|ings?)|sparen|ersparnis|économi\w+|ahorr\w+|risparmi\w*)\b")
_RESTRICTED = re.compile(
    r"\b(member|club|loyal|code\b|código|coupon|voucher|subscri|mitglied|adhérent|socio|leden)"
)
_SALE = re.compile(
    r"\b(sales?|discount\w*|deals?|special|promo\w*|now|sav(e|ings?)|reduced|clearance|markdown"
    r"|badge|angebot|aktion|jetzt|rabatt|reduziert|soldes?|remise|oferta|ahora|rebajas?|descuento"
    r"|sconto|offerta|korting|rea)\b|(?<!\w)[-−–] ?\d+ ?%|% ?off\b"
)


def says_usual(words: str) -> bool:
    """Return True if lower-case words name an old value, or the usual one beside a current one."""
    return says_old(words) or _USUAL.search(words) is not None


def sale_words(words: str) -> set[str]:
    """Return those of these lower-case words that speak of a reduction or a former price."""
    found = (*_SALE.finditer(words), *_OLD.finditer(words))
    return {re.sub(r"\d+", "", word[0]) for word in found} - _NOW


def says_saving(words: str) -> bool:
    """Return True if lower-case words name the size of a reduction, and not a price."""
    return _SAVING.search(words) is not None


def says_restricted(words: str) -> bool:
    """Return True if lower-case words speak of a price that only some pay, such as members."""
    return _RESTRICTED.search(words) is not None


def says_sale(words: str) -> bool:
    """Return True if lower-case words speak of a reduction."""
    return _SALE.search(words) is not None


def says_old(words: str) -> bool:
    """Return True if lower-case words mark a value as an old one, as "was" and "RRP" do."""
    return _OLD.search(words) is not None


def preceding_words(element: Element) -> str:
    """Return, in lower case, the last words of the text that stands just before the element."""
    before = element.previous_sibling
    if before is not None and not before.text.strip():
        before = before.previous_sibling
    if before is None or (isinstance(before, Element) and len(before.text) > 30):
        return ""
    words: str = _LAST_WORDS.findall(before.text[-30:].lower())[0]
    return words.strip()


def replaces_price(element: Element, old: Element) -> bool:
    """Return True if the element is a current price that stands beside the `old` one."""
    is_beside = not set(lineage(old)[:3]).isdisjoint(lineage(element)[:3])
    is_an_amount = _AMOUNT.fullmatch(element.text.strip()) is not None
    return is_beside and is_an_amount and not is_old_price(element)


def has_replaced_figure(node: Node) -> bool:
    """Return True if the node holds an old figure with its replacement beside it."""
    return any(map(is_replaced_figure, node.select("[class], [id], [data-testid]")))


def is_replaced_figure(element: Element) -> bool:
    """Return True if the element is named as an old figure, and another stands beside it."""
    if not _is_named_as_old(element):
        return False
    others = (*element.previous_siblings, *element.next_siblings)
    beside = "".join(other.text for other in others if not _is_named_as_old(other))
    return all(any(map(str.isdigit, text)) for text in (element.text, beside))


def _is_named_as_old(node: Node) -> bool:
    return isinstance(node, Element) and _names_say_old(meaningful_words(node))


# Each row of a page has the same few names.
_names_say_old = lru_cache(maxsize=5_000)(says_old)


def is_old_price(element: Element) -> bool:
    """Return True if the element shows a price that its names or the words before it call old."""
    if not _AMOUNT.fullmatch(text := element.text.strip()):
        return False
    wrappers = [outer for outer in lineage(element)[1:2] if len(outer.text.strip()) < len(text) + 8]
    words = [text.lower(), preceding_words(element), *map(meaningful_words, [element, *wrappers])]
    return any(map(says_old, words))


@lru_cache(maxsize=5_000)
def is_old(element: Element) -> bool:
    """Return True if the element shows what any value was, and not what it is."""
    for node in lineage(element)[:3]:
        if node.matches(STRUCK) or (len(node.text) < 200 and says_old(attribute_words(node))):
            return True
    if "regular" in attribute_words(element) and (above := parent(element)) is not None:
        return above.select_one("[class*=sale], [class*=special]") not in (None, element)
    return False
