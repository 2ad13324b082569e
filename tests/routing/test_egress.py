import anyio
import pytest
from anyio.abc import SocketAttribute

from router.egress import Egress, HostRefused, is_public
from router.hosts import HostRule, canonical_host
from twolane import RequestError


def rules(*typed):
    return [HostRule.parse(each) for each in typed]


@pytest.mark.parametrize(
    ("rule", "host", "port", "allowed"),
    [
        ("api.example.com", "API.example.com.", 443, True),
        (" API.Example.com", "api.example.com", 80, True),
        ("api.example.com", "api.example.com", 8080, False),
        ("api.example.com:8080", "api.example.com", 443, False),
        ("example.com", "api.example.com", 443, False),
        ("*.example.com", "a.b.example.com", 443, True),
        ("*.example.com", "example.com", 443, False),
        ("*.example.com", "notexample.com", 443, False),
        ("*", "example.org", 443, True),
        ("*", "example.org", 22, False),
        ("bücher.example", "xn--bcher-kva.example", 443, True),
        ("[::1]:81", "[0:0::1]", 81, True),
    ],
)
def test_what_a_rule_allows(rule, host, port, allowed):
    assert HostRule.parse(rule).allows(canonical_host(host), port) == allowed


@pytest.mark.parametrize(
    "typed", ["", "https://a.com", "a.com/x", "a.com:0", "a.*.com", "u@a.com", "a b"]
)
def test_what_is_not_a_host_is_refused(typed):
    with pytest.raises(RequestError, match="not a host"):
        HostRule.parse(typed)


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.1.2.3",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "::",
        "fd00::1",
        "fe80::1",
        "::ffff:127.0.0.1",
        "64:ff9b::a00:1",
        "2002:7f00:1::",
    ],
)
def test_an_address_that_is_not_public_is_known_in_any_form(address):
    assert not is_public(address)


def test_a_public_address_is_public():
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34"]))


@pytest.mark.anyio
async def test_a_private_address_needs_both_the_job_and_the_operator():
    async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener:
        port = listener.extra(SocketAttribute.local_port)
        by_name, by_address = rules(f"localhost:{port}"), rules(f"127.0.0.1:{port}")
        await (await Egress(by_name, by_address).connect("localhost", port)).aclose()
        with pytest.raises(HostRefused, match="allow_private"):
            await Egress(by_name).connect("localhost", port)
        unlisted = Egress([], by_address)
        with pytest.raises(HostRefused, match="allow_hosts"):
            await unlisted.connect("localhost", port)
        assert [each.host for each in unlisted.refused] == [f"localhost:{port}"]
