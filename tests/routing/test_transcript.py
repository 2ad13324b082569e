import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from router.transcript import Recording


@settings(max_examples=60)
@given(st.lists(st.tuples(st.text(min_size=1, max_size=3), st.integers(1, 90_000)), max_size=4))
def test_an_excerpt_is_a_head_and_a_tail_of_whole_characters(runs):
    recording, whole = Recording(), "".join(text * times for text, times in runs).encode()
    for start in range(0, len(whole), 7001):
        recording.write(whole[start : start + 7001])
    excerpt = recording.excerpt()
    recording.close()
    kept = excerpt.text.encode()
    assert excerpt.base64 is None
    assert len(kept) + excerpt.dropped_bytes == len(whole)
    third = len(kept) // 3
    assert whole.startswith(kept[:third])
    assert whole.endswith(kept[len(kept) - third :])
    assert len(msgspec.json.encode(excerpt)) < 400_000
