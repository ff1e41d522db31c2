"""Taking out of HTML the text that its styles keep from the reader.

Spam is padded with the words of good mail where nobody sees them. This follows the simple ways of
doing that, in linear time. Where it cannot tell, it keeps the text.
"""

import re
from collections import Counter, namedtuple

_TAG = re.compile(rb"<(/?)([A-Za-z][A-Za-z0-9]{0,20}+)([^<>]*+)>")
_ATTRIBUTE = re.compile(rb"""([^\s=/"']++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_RULE_PIECE = re.compile(rb"([^{}]*+)([{}]|\Z)")
_SIZE = re.compile(rb"(\d{0,6}\.?\d{1,6})(px|pt|em|%|)")
_VOID = frozenset(b"area base br col embed hr img input link meta source track wbr".split())
_PROPERTIES = frozenset(
    b"display visibility opacity font-size font overflow height max-height width max-width".split()
)
_BLOCKS = b"blockquote center div dl form h1 h2 h3 h4 h5 h6 hr ol p pre table ul".split()
# The elements that each tag closes, when their end tags were left out.
_CLOSES = dict.fromkeys(_BLOCKS, (b"p",)) | {
    **dict.fromkeys([b"td", b"th"], (b"p", b"td", b"th")),
    b"tr": (b"p", b"td", b"th", b"tr"),
    b"li": (b"p", b"li"),
}

# An element can undo the last two for what is inside it, but not the first.
_Look = namedtuple("_Look", ["is_removed", "is_invisible", "is_tiny"])
_PLAIN = _Look(False, False, False)
Style = dict[bytes, bytes]


def without_hidden_text(html: bytes, style_sheets: list[bytes]) -> bytes:
    """Drop hidden text, and keep every tag.

    >>> without_hidden_text(b'a<p style="display: none">b<i>c</i></p>d', [])
    b'a<p style="display: none"><i></i></p>d'
    """
    rules = _rules(b"".join(style_sheets).lower())
    pieces = _TAG.split(html)
    kept = pieces[:1]
    stack: list[tuple[bytes, _Look]] = [(b"", _PLAIN)]
    n_open: Counter[bytes] = Counter()
    for at in range(1, len(pieces), 4):
        slash, name, attributes, text = pieces[at : at + 4]
        name = name.lower()
        if slash and n_open[name]:
            while (closed := stack.pop()[0]) != name:
                n_open[closed] -= 1
            n_open[name] -= 1
        elif not slash:
            while stack[-1][0] in _CLOSES.get(name, ()):
                n_open[stack.pop()[0]] -= 1
            if name not in _VOID:
                stack.append((name, _look(stack[-1][1], _style(name, attributes.lower(), rules))))
                n_open[name] += 1
        kept.append(b"<%s%s%s>" % (slash, name, attributes))
        if not any(stack[-1][1]):
            kept.append(text)
    return b"".join(kept)


def _rules(sheet: bytes) -> dict[bytes, Style]:
    """Give the style of each selector. One inside @media may not apply, so it can only reveal."""
    rules: dict[bytes, Style] = {}
    opened: list[bytes] = []
    for text, brace in _RULE_PIECE.findall(re.sub(rb"(?s)/\*.*?(?:\*/|\Z)|<!--|-->", b"", sheet)):
        if brace == b"{":
            opened.append(text)
        elif brace and opened:
            selectors, style = opened.pop(), _declarations(text)
            if not (opened and any(_look(_PLAIN, style))):
                for selector in selectors.split(b","):
                    rules.setdefault(selector.strip(), {}).update(style)
    return rules


def _declarations(text: bytes) -> Style:
    pairs = (item.partition(b":") for item in text.split(b";"))
    return {
        name: value.partition(b"!")[0].strip()
        for key, _, value in pairs
        if (name := key.strip()) in _PROPERTIES
    }


def _style(name: bytes, attributes: bytes, rules: dict[bytes, Style]) -> Style:
    found = {key: b"".join(value) for key, *value in _ATTRIBUTE.findall(attributes)}
    style = {b"display": b"none"} if b"hidden" in found else {}
    if name == b"font" and b"size" in found:
        style[b"font-size"] = b"medium"
    names = [b"." + word for word in found.get(b"class", b"").split()]
    names.append(b"#" + found.get(b"id", b""))
    for selector in name, *names, *(name + other for other in names):
        style |= rules.get(selector, {})
    return style | _declarations(found.get(b"style", b""))


def _look(outer: _Look, style: Style) -> _Look:
    if not style:
        return outer
    is_clipped = style.get(b"overflow") == b"hidden" and any(
        _is_nil(style.get(side)) for side in (b"height", b"max-height", b"width", b"max-width")
    )
    is_removed = style.get(b"display") == b"none" or _is_nil(style.get(b"opacity")) or is_clipped
    is_invisible, is_tiny = outer.is_invisible, outer.is_tiny
    if b"visibility" in style:
        is_invisible = style[b"visibility"] in (b"hidden", b"collapse")
    if font_size := style.get(b"font-size") or style.get(b"font"):
        size = _SIZE.fullmatch(font_size)
        if size and size[2] in (b"em", b"%"):
            is_tiny = is_tiny or _is_nil(font_size)
        else:
            is_tiny = bool(size and float(size[1]) <= 1)
    return _Look(outer.is_removed or is_removed, is_invisible, is_tiny)


def _is_nil(value: bytes | None) -> bool:
    size = _SIZE.fullmatch(value or b"")
    return bool(size and float(size[1]) == 0)
