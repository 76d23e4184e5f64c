"""Other people's text, made inert for chat and mail.

Escaping is not enough: services each have their own, several have none for mentions, and a webhook's receiver may
paste the text anywhere. So the characters that any of them act on give way to look-alikes that none does.
"""

import re

from proxy.text import visible

LONGEST = 600
_TO_FULLWIDTH = 0xFEE0
# Mentions, tags, links and emphasis; an entity; the colon of a URL; an underscore that is not inside a word.
_ACTIVE = re.compile(r"[@#<>\[\]`*~|]|&(?=\S)|:(?=//)|(?<![^\W_])_|_(?![^\W_])")
# A bare host name or address becomes a link too.
_HOST_DOT = re.compile(r"(?<=\S)\.(?=[^\W\d_]|\d+\.\d)")


def plain(text: str) -> str:
    """One line, of bounded length."""
    text = _HOST_DOT.sub("\N{ONE DOT LEADER}", visible(text))
    text = _ACTIVE.sub(lambda match: chr(ord(match[0]) + _TO_FULLWIDTH), text)
    return text if len(text) <= LONGEST else text[:LONGEST] + "\N{HORIZONTAL ELLIPSIS}"
