import subprocess
import sys
import traceback
from contextlib import suppress
from ipaddress import ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from horus.core.outbound.rules import Forbidden, Malformed, Reach, check_headers, check_prefix, host_of, mask

OPERATOR = Reach(private=True)
EVERY_NETWORK = Reach(networks=(ip_network("0.0.0.0/0"), ip_network("::/0")))


@pytest.mark.parametrize(
    ("addresses", "allowed"),
    [
        (
            "8.8.8.8 172.32.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::",
            (True, True, True),
        ),
        ("127.0.0.1 10.0.0.5 172.31.0.1 192.168.0.1 100.64.0.1 198.18.0.1", (False, True, True)),
        ("::1 fd12::1 fec0::1 2001:db8::1", (False, True, True)),
        ("::ffff:10.0.0.5 ::ffff:0:a00:5 64:ff9b::a00:5 2002:a00:5::", (False, True, True)),
        ("169.254.1.1 fe80::1 fe80::1%eth0 ::ffff:169.254.1.1 64:ff9b::a9fe:101", (False, False, True)),
        (
            "100.100.100.200 fd00:ec2::254 192.0.0.192 ::10.0.0.5 64:ff9b:1::a00:5 2001::1",
            (False, False, True),
        ),
        ("0.0.0.0 0.1.2.3 :: ::ffff:0.0.0.0 224.0.0.1 ff0e::1 255.255.255.255", (False, False, False)),
    ],
)
def test_addresses_allowed_to_anyone_to_an_operator_and_when_listed(addresses, allowed):
    for address in addresses.split():
        assert tuple(reach.allows(address) for reach in (Reach(), OPERATOR, EVERY_NETWORK)) == allowed, (
            address
        )


def test_a_listed_network_opens_only_itself():
    reach = Reach(networks=(ip_network("10.1.0.0/16"),))
    assert reach.check_url("http://10.1.2.3/").host == "10.1.2.3"
    assert not reach.allows("10.2.0.1")


@pytest.mark.parametrize(
    "host", ["[::ffff:10.0.0.5]", "[64:ff9b::a00:5]", "0.0.0.0", "127.0.0.1", "LOCALHOST.", "a.localhost"]
)
def test_a_host_known_to_be_private_is_refused_without_dns(host):
    with pytest.raises(Forbidden, match="neither public"):
        Reach().check_url(f"http://{host}/")


def test_look_alike_digits_do_not_hide_an_address():
    with pytest.raises(Forbidden):
        Reach().check_url("http://\uff11\uff12\uff17.0.0.1/")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://owner:s3cret@shop.example/", "credentials"),
        ("https://@shop.example/", "credentials"),
        ("https://shop.example/#", "fragment"),
        ("https://shop.example\\.other.test/", "backslash"),
        *((f"https://shop.example/a{c}b", "control") for c in "\0\t\r\n\x7f\x85"),
        *(
            (f"https://shop.example/cron/{path}", "segment")
            for path in ["..", "./a", "%2e%2E/a", ".%2e", "..%2fa", "a%5c..%5cb", "..;/a", "%252e%252e/a"]
        ),
        *(
            (f"http://{host}/", "numeric")
            for host in ["2130706433", "0x7f000001", "127.1", "0177.0.0.1", "127.0.0.1.", "1.2.3.256"]
        ),
    ],
)
def test_an_ambiguous_url_is_forbidden_even_to_an_operator(url, cause):
    with pytest.raises(Forbidden, match=cause) as refusal:
        OPERATOR.check_url(url + "?key=s3cret")
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        *("", "shop.example", "ftp://shop.example/", "http:/shop.example", "http://", "http://:80/"),
        *("http://a:0/", "http://a:65536/", "http://a:s3cret/", "http://a..b/", "http://%61/", "http://*.a/"),
        *("http://[::1/", "http://[::1]x/", "http://[a]/", "http://[:::]/", "http://[fe80::1%25eth0]/"),
        *("http://a/b c", "http://xn--0x/", "http://a/\ud800", f"http://{'a' * 64}.example/"),
        pytest.param("http://a/" + "b" * 5000, id="long"),
    ],
    ids=ascii,
)
def test_an_unusable_url_is_malformed(url):
    with pytest.raises(Malformed) as refusal:
        OPERATOR.check_url(url + "?key=s3cret")
    assert "s3cret" not in "".join(traceback.format_exception(refusal.value, limit=0))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("HTTPS://Shop.Example/A?next=../b@c", "https://shop.example/A?next=../b@c"),
        ("https://bücher.example/ü?q=ü", "https://xn--bcher-kva.example/%C3%BC?q=%C3%BC"),
        ("http://my_app:8000/.well-known/a..b", "http://my_app:8000/.well-known/a..b"),
        ("http://[::1]:8000/a%2fb", "http://[::1]:8000/a%2fb"),
    ],
)
def test_an_ordinary_url_passes(url, expected):
    assert str(OPERATOR.check_url(url)) == expected


@settings(derandomize=True, database=None, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"a1.:/[]%?@-ü\u2100", "::1", "0x", "xn--"]) | st.characters(), max_size=8))
def test_any_text_is_refused_or_becomes_a_url_that_means_the_same_again(pieces):
    text = "http://" + "".join(pieces)
    assert "s3cret" not in mask(text + "?s3cret")
    url = None
    with suppress(Malformed, Forbidden):
        url = OPERATOR.check_url(text)
    if url is not None:
        assert str(OPERATOR.check_url(str(url))) == str(url)


@pytest.mark.parametrize("rest", ["/cron", "/cron/", "/cron/a", "/cron?a=b", ":443/cron"])
def test_a_url_under_a_prefix_passes(rest):
    reach = Reach(prefixes=("https://other.test", "https://shop.example/cron"))
    assert reach.check_url(f"https://SHOP.example{rest}").host == "shop.example"


@pytest.mark.parametrize(
    "url",
    [
        "https://shop.example.other.test/cron",
        "https://shop.example/cron-admin",
        "https://shop.example/cron%2fa",
        "https://shop.example/?/cron",
        "https://shop.example:8443/cron",
        "http://shop.example:443/cron",
    ],
)
def test_a_url_that_only_resembles_a_prefix_is_forbidden(url):
    with pytest.raises(Forbidden, match="prefixes"):
        Reach(prefixes=("https://shop.example/cron",)).check_url(url)


def test_withdrawing_a_prefix_takes_effect_despite_the_cache():
    url = "https://shop.example/cron"
    Reach(prefixes=("https://shop.example",)).check_url(url)
    with pytest.raises(Forbidden, match="not enabled"):
        Reach(prefixes=()).check_url(url)


def test_a_prefix_does_not_open_a_private_address():
    with pytest.raises(Forbidden, match="neither public"):
        Reach(prefixes=("http://10.0.0.5/",)).check_url("http://10.0.0.5/")


def test_a_prefix_is_stored_in_one_form():
    assert check_prefix("HTTPS://Shop.Example:443/cron") == "https://shop.example/cron"
    assert check_prefix("https://shop.example") == "https://shop.example"


@pytest.mark.parametrize(
    "prefix", ["shop.example", "https://a/?", "https://a/*", "https://a/..", "https://u@a"]
)
def test_a_misleading_prefix_is_refused(prefix):
    with pytest.raises((Malformed, Forbidden)):
        check_prefix(prefix)


@pytest.mark.parametrize(
    ("url", "masked"),
    [
        ("https://a/@b", "https://a/@b"),
        ("https://a/b?key=s3cret\n?c", "https://a/b?***"),
        ("https://owner:s3@cret@a/#s3cret", "https://***@a/#***"),
        ("http://[?s3cret", "http://[?***"),
    ],
)
def test_mask_hides_what_may_be_secret(url, masked):
    assert mask(url) == masked


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        *(({name: "s3cret"}, "reserved") for name in ["HOST", "Content-Length", "TE", "Webhook-Id"]),
        *(({name: "s3cret"}, "header name") for name in ["", "A\n", "Authorization: s3cret", "ü"]),
        *(({"A": value}, "value of A") for value in ["s3cret\r\nB: c", "s3cret\n", " s3cret", "s3cret€"]),
        ({"A": 1}, "strings"),
        ({"A": "s3cret", "a": "s3cret"}, "twice"),
        ({f"A{n}": "s3cret" for n in range(51)}, "50"),
        ({"A": "s3cret" * 3000}, "16 KB"),
    ],
)
def test_headers_that_cannot_be_sent_are_refused_without_their_values(headers, cause):
    check_headers({"Authorization": "Bearer a b", "Team": "", "Content-Type": "text/plain"})
    with pytest.raises(Malformed, match=cause) as refusal:
        check_headers(headers)
    assert "s3cret" not in str(refusal.value)


def test_the_rules_load_without_aiohttp_or_django():
    code = "import sys, horus.core.outbound.rules; print({'aiohttp', 'django'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("HTTPS://Shop.example:443?a=/b", "shop.example"),
        ("https://bücher.example:8443/a", "xn--bcher-kva.example:8443"),
        ("http://[::1]:81/", "[::1]:81"),
    ],
)
def test_a_host_has_one_name_however_its_url_spells_it(url, host):
    assert host_of(url) == host
