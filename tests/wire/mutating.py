"""Sound messages, spoilt at random: in their structure, and then in their bytes."""

import copy
import json

ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 1.5, 1e308, 2**64, 10**400),
    *("", "x", "\0", "\ud83d", "é\r\n", "x" * 300, "=?base64?!?=", "input_required", "task"),
    *([], [None], [[]], [{}], {}, {"": None}, {"_meta": 1}, {"id": []}),
]
ODD_BYTES = [
    *(b"NaN", b"1e999", b"9" * 5000, b"\xff", b"\xef\xbb\xbf", b"\0", b"\\ud800", b"\\", b'"', b",", b"}"),
    *(b"[" * 1100, b'"id":1,', b"\r", b"\n", b"\n\n", b":", b"data:", b"id:", b"retry: ", b"event:"),
]


def reshaped(chance, message):
    """A copy with a few of its values replaced or removed."""
    message = copy.deepcopy(message)
    for _ in range(chance.choice([1, 1, 2, 3])):
        if places := list(_places(message)):
            container, key = chance.choice(places)
            if chance.random() < 0.2:
                del container[key]
            else:
                container[key] = copy.deepcopy(chance.choice(ODD_VALUES))
    return message


def garbled(chance, raw):
    for _ in range(chance.choice([0, 1, 1, 3])):
        at = chance.randrange(len(raw) + 1)
        piece = chance.choice([b"", chance.randbytes(2), chance.choice(ODD_BYTES), chance.choice(ODD_BYTES)])
        raw = raw[:at] + piece + raw[at + chance.choice([0, 0, 1, 5, len(raw)]) :]
    return raw


def spoilt(chance, message):
    raw = json.dumps(reshaped(chance, message)).encode()
    return garbled(chance, raw) if chance.random() < 0.5 else raw


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
