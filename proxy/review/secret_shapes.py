"""What counts as a secret: by the name that it is kept under, and by its shape.

Whatever is masked is hidden from the reviewer, and the agent writes the text. So each pattern takes as little as
it can: none crosses shell punctuation, and all are bounded. Every repetition is possessive or has a small limit,
which keeps a scan linear.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

LONGEST_PHRASE = 128
LONGEST_WORD = 8192

_KEY_KINDS = ("api", "access", "private", "secret", "signing", "encryption", "account", "master", "license")
_NAMES = "|".join(["pass(?:word|wd|phrase|code)|secret|token|credential", *(f"{it}[ _-]?key" for it in _KEY_KINDS)])
_NAME = f"(?:{_NAMES})"
_SECRET_KEY = re.compile(
    rf"(?:{_NAME}|(?:^|_)(?:pass|pwd|auth|authorization|cookie|cookies|passwords|secrets|credentials|api_keys))"
    r"(?:_?(?:value|string|confirmation|\d{1,2}))?$"
)
# Places in a listing, and a language model's or a ledger's kind of token.
_HARMLESS_KEY = re.compile(
    r"(?:^|_)(?:page|next|continuation|cursor|sync|start|stop|end|eos|bos|pad|max|from|to|buy|sell)_?token$"
)
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]")
_ASSET = re.compile(r"[A-Z]{2,5}|0x[0-9a-fA-F]{40}")
_SPACE = re.compile(r"\s")

_PREFIXES = (
    "sk-|sk_(?:live|test)_|rk_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|npm_|pypi-|hf_"
    r"|AIza|ya29\.|shpat_|dop_v1_|2key_"
)
_TOKEN = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
    rf"(?:(?:{_PREFIXES})[\w-]{{10,512}}+|(?:AKIA|ASIA)[A-Z0-9]{{16}}|SG\.[\w-]{{22}}\.[\w-]{{43}})",
    re.ASCII,
)
_JWT = re.compile(r"eyJ(?<![\w-]eyJ)[\w-]{8,2048}+\.eyJ[\w-]{4,8192}+\.[\w-]{8,2048}+", re.ASCII)
# Words joined by dashes are a sentence, whatever they start with.
_RANDOM = re.compile(r"[A-Za-z0-9]{16}|[A-Za-z][0-9]|[0-9]{6}")

_BREAK = r"(?:[ \t\r\n]|\\[rn]){1,40}+"
_BASE64 = r"[A-Za-z0-9+/=]"
_VALUE = r"[\w+/=.~!@#%^*-]"
# After a space comes a shell's next word, so a path or an option there stays in sight. Base64 can start with a slash.
_SPACED = rf" (?:(?![/~.*-])|(?={_BASE64}{{40}}))"
_INTRODUCED = [
    re.compile(pattern, re.ASCII | re.IGNORECASE)
    for pattern in (
        rf"PRIVATE KEY(?: BLOCK)?-----(?:{_BREAK}(?:Proc-Type|DEK-Info): [\w,-]{{1,80}}+){{0,2}}+{_BREAK}"
        rf"((?:{_BASE64}{{40,{LONGEST_WORD}}}+(?:{_BREAK})?+){{0,200}}+(?:{_BASE64}{{1,39}}+{_BREAK}(?=-----END))?+)",
        r"://[\w.%+~-]{0,128}+:([\w.%+~!*=^-]{1,256}+)@",
        rf"b(?:earer|(?<=[:\"=] b|.[\"'=]b)asic){_SPACED}"
        rf"(?![a-z-]{{1,24}}+(?![\w+/=]))([\w+/=.~-]{{8,{LONGEST_WORD}}}+)",
        rf'{_NAME}": ?"([\w+/=.,:?~!@#%^* -]{{1,{LONGEST_PHRASE}}}+)"',
        rf"(?<!page_)(?<!page)(?<!next_)(?<!next){_NAME}(?:\\?[\"'])?+(?:(?::| [:=]){_SPACED}| ?+[:=])"
        rf"(?:\\?[\"'])?+(?!(?:true|false|null|none|bearer|basic)\b)({_VALUE}{{4,512}}+)",
    )
]
_SHAPES = [_TOKEN, _JWT, *_INTRODUCED]
# How each of them begins, in lower case. Every branch starts with a plain letter, which makes the search a quick one.
_BEGINNING = re.compile(rf"{_PREFIXES.lower()}|akia|asia|sg\.|eyj|://|bearer|basic|{_NAMES}".encode())


def names_a_secret(key: str) -> bool:
    words = _HUMP.sub("_", key[-64:]).lower().strip("_")
    return bool(_SECRET_KEY.search(words)) and not _HARMLESS_KEY.search(words)


def could_be_one(key: str, text: str) -> bool:
    """Is this the size and form of a credential? A document does not become one by being filed under `password`."""
    if key.lower() == "token" and _ASSET.fullmatch(text):
        return False
    if len(text) <= LONGEST_PHRASE:
        return bool(text) and "\n" not in text.strip()
    if key.lower().endswith("cookie"):
        text = text.replace("; ", ";")
    return is_one_word(text.strip())


def is_one_word(text: str) -> bool:
    return 8 <= len(text) <= LONGEST_WORD and not _SPACE.search(text)


def spans(text: str) -> Iterator[Span]:
    """Where the text has secrets that show by their shape. The spans may overlap."""
    if len(text) < 8:
        return
    for match in _matches(text):
        if match.re is _JWT or (match.re is _TOKEN and _RANDOM.search(match[0])):
            yield match.span()
        elif match.re is not _TOKEN and (secret := match[1].rstrip()):
            yield match.start(1), match.start(1) + len(secret)


def _matches(text: str) -> Iterator[re.Match[str]]:
    """What a search for each shape would find."""
    lowered, start = text.encode("ascii", "replace").lower(), -1  # of the same length, which `str.lower` is not
    ends = [0] * len(_SHAPES)
    while beginning := _BEGINNING.search(lowered, start + 1):
        start = beginning.start()
        for index, shape in enumerate(_SHAPES):
            if start >= ends[index] and (match := shape.match(text, start)):
                ends[index] = match.end()
                yield match
