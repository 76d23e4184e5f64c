"""However a stream is cut into chunks, the same messages come out."""

from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.wire.framing import Events, Lines, Oversize, id_in

seeded = settings(derandomize=True, database=None, deadline=None)
payloads = st.lists(st.binary(min_size=1, max_size=30).filter(lambda data: not {10, 13} & set(data)), max_size=6)


def in_chunks(reader, stream, size):
    return [item for start in range(0, len(stream), size) for item in reader.feed(stream[start : start + size])]


@seeded
@given(payloads, st.integers(1, 100))
def test_lines_are_whole_or_marked_as_over_the_limit(lines, size):
    found = in_chunks(Lines(limit=20), b"".join(line + b"\n" for line in lines), size)
    assert found == lines
    assert [isinstance(line, Oversize) for line in found] == [len(line) > 20 for line in lines]


@seeded
@given(payloads, st.integers(1, 100), st.sampled_from([b"\n", b"\r\n"]))
def test_events_are_whole_or_marked_as_over_the_limit(bodies, size, end):
    stream = b"".join(end.join([b": comment", b"id: 7", b"data: " + body, b"", b""]) for body in bodies)
    found = [event.data for event in in_chunks(Events(limit=20), stream, size)]
    assert [None if isinstance(data, Oversize) else data for data in found] == [
        None if len(body) > 20 else body for body in bodies
    ]


def test_an_oversize_message_keeps_its_own_id_and_no_nested_one():
    filler = b'"result":{"id":9,"text":"' + b"x" * 5000 + b'","last":{"id":8}}'
    for message, wanted in [
        (b'{"jsonrpc":"2.0","id":4,%b}', 4),
        (b'{%b,"jsonrpc": "2.0", "id": "a-5"}', "a-5"),
        (b'{"jsonrpc":"2.0",%b}', None),
    ]:
        (line,) = in_chunks(Lines(limit=1000), message % filler + b"\n", 700)
        assert len(line) <= 1000 and id_in(line) == wanted
