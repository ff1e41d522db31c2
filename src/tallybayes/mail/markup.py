"""What a reader would see of an HTML part. Every pattern here takes linear time."""

import functools
import re

from tallybayes.kernel import loops

# Any other tag, even an invented one, leaves a word whole: `pi<b>ll</b>s` shows as one word.
_BREAKS = frozenset(
    b"""address article aside blockquote body br button caption center dd div dl dt footer form
    h1 h2 h3 h4 h5 h6 head header hr html img input li main nav ol option p pre section select
    table tbody td textarea th title tr ul""".split()
)
# Comments end where browsers end them, `<!-->` and `--!>` too, or text could hide behind one.
_INVISIBLE = re.compile(
    rb"(?is)<(?:!--(?:-?>|.*?(?:--!?>|\Z))|(style|script)[\s/>].*?(?:</\1[^<>]*>|\Z))"
)
_STYLE_SHEET = rb"(?is)<style([\s/>].*?)(?:</style|\Z)"
# Most mail hides nothing, and is spared the slower reading that follows its styles.
_HIDING = (
    (b"hidden", rb"hidden(?<!type=hidden)(?<!type=.hidden)"),
    (b"display", rb"display\s*+:\s*+none"),
    (b"visibility", rb"visibility"),
    (b"opacity", rb"opacity"),
    (b"font-size", rb"font-size\s*+:\s*+(?:[0.]|1p[xt])"),
)
_ENTITY = re.compile(rb"&(?:#[0-9]{1,12}|#[Xx][0-9A-Fa-f]{1,12}|[A-Za-z][A-Za-z0-9]{1,31});?")


def read_html(html: bytes) -> tuple[bytes, set[bytes]]:
    """Give the visible text and the names of the tags.

    >>> read_html(b"<P>ch<!-- x -->eap p&#105;lls")
    (b' cheap pills', {b'p'})
    """
    shown = _INVISIBLE.sub(b"", html)
    if _may_hide_text(html.lower()):
        from tallybayes.mail.hidden_text import without_hidden_text

        sheets = [sheet.partition(b">")[2] for sheet in re.findall(_STYLE_SHEET, html)]
        shown = without_hidden_text(shown, sheets)
    text, tags = loops.strip_tags(shown, _BREAKS)
    return _ENTITY.sub(lambda entity: _character(entity[0]), text.replace(b"&nbsp;", b" ")), tags


def _may_hide_text(html: bytes) -> bool:
    return any(word in html and re.search(pattern, html) for word, pattern in _HIDING)


@functools.lru_cache(maxsize=1024)
def _character(entity: bytes) -> bytes:
    import html

    return html.unescape(entity.decode()).encode()
