from unittest.mock import Mock

from hypothesis import given
from hypothesis import strategies as st

from router.masking import Mask, MaskedOutput, Veil
from router.results import bare_result
from twolane import Error, Status


class Sink(bytearray):
    def write(self, _, data):
        self.extend(data)


@given(
    st.lists(st.text("ab", min_size=2, max_size=5), min_size=1, max_size=3),
    st.lists(st.text("abc", max_size=6)),
)
def test_a_stream_is_masked_alike_wherever_it_is_cut(secrets, pieces):
    mask, sink = Mask(secrets), Sink()
    output = MaskedOutput(sink, mask)
    for piece in pieces:
        output.write("stdout", piece.encode())
    output.flush()
    assert sink == mask.whole("".join(pieces).encode())
    assert not any(secret.encode() in sink for secret in secrets)


def test_output_that_cannot_begin_a_secret_is_not_held_back():
    sink = Sink()
    MaskedOutput(sink, Mask(["token"])).write("stdout", b"a line\nto")
    assert sink == b"a line\n"


def test_a_message_that_quotes_part_of_a_secret_hides_it():
    veil = Veil(["first line\r\nSecond line", "ToKen"], Sink(), Mock())
    result = bare_result("j", Status.SETUP_FAILED, Error("c", "Second line, token.invalid"))
    assert veil.over(result).error.message == "***, ***.invalid"
