"""HTTP/1.1 as clients and proxies speak it, and callers that stall."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neverreal.api import limits
from tests.serving.in_process import Local, request, until
from tests.serving.pictures import picture, saved

JPEG = saved(picture().resize((32, 24)), "JPEG")
CHUNKED = b"%x\r\n%b\r\n%x\r\n%b\r\n0\r\nx: y\r\n\r\n" % (9, JPEG[:9], len(JPEG) - 9, JPEG[9:])
EXCHANGES = [
    (request("/healthz"), 200),
    (request("/healthz", b"ignored", "GET"), 200),
    (request("/%68ealthz?x=1"), 200),
    (request("http://localhost/healthz"), 200),
    (request("/classify", JPEG), 200),
    (request("/classify", method="POST", transfer_encoding="chunked") + CHUNKED, 200),
    (request("/classify", b""), 400),
    (request("/generate", b'{"label": "apple", "count": 9}'), 200),
    (request("/generate?label=kiwi"), 422),
    (request("/nowhere"), 404),
]


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(EXCHANGES), min_size=1, max_size=6), st.integers(5, 3000))
def test_pipelined_requests_are_answered_in_order_however_they_are_cut(model, exchanges, step):
    async def scenario(local):
        local.networks.gate.set()
        link, sent = await local.connect(), b"".join(each for each, _ in exchanges)
        for start in range(0, len(sent), step):
            link.send(sent[start : start + step])
            await asyncio.sleep(0)
        assert [(await link.reply()).status for _ in exchanges] == [each for _, each in exchanges]

    Local(model).run(scenario)


def test_head_has_a_length_and_no_body(model):
    async def scenario(local):
        link = await local.connect()
        link.send(request("/healthz", method="HEAD") + request("/healthz"))
        head, whole = await link.reply(has_body=False), await link.reply()
        assert int(head.headers["content-length"]) == len(whole.body) > 0
        assert whole.headers["date"].endswith("GMT")

    Local(model).run(scenario)


@pytest.mark.parametrize(
    ("sent", "statuses"),
    [
        (b"GET /healthz HTTP/1.0\r\n\r\n", [200]),
        (request("/healthz", connection="close") + request("/healthz"), [200]),
        (request("/healthz") + b"nonsense\r\n\r\n", [200, 400]),
        (request("/classify", b"0\r\n\r\n", transfer_encoding="chunked"), [400]),
        (request("/classify", method="POST", transfer_encoding="chunked") + b"zz\r\n", [400]),
        (request("/nowhere", method="POST", transfer_encoding="chunked") + b"zz\r\n", [404]),
        (request("localhost:80", method="CONNECT"), [400]),
        ("GET /é HTTP/1.1\r\n\r\n".encode(), [400]),
    ],
)
def test_the_connection_closes_after_its_last_reply(model, sent, statuses):
    async def scenario(local):
        link = await local.connect()
        link.send(sent)
        replies = [await link.reply() for _ in statuses]
        assert [reply.status for reply in replies] == statuses
        assert replies[-1].headers["connection"] == "close"
        assert await link.is_closed()

    Local(model).run(scenario)


def test_a_body_is_invited_only_if_it_is_wanted(model):
    async def scenario(local):
        link, expect = await local.connect(), {"method": "POST", "expect": "100-continue"}
        link.send(request("/healthz") + request("/classify", content_length=len(JPEG), **expect))
        assert [(await link.reply()).status for _ in range(2)] == [200, 100]
        link.send(JPEG)
        assert (await link.reply()).status == 200
        link.send(request("/classify", content_length=2**30, **expect))
        refusal = await link.reply()
        assert (refusal.status, refusal.headers["connection"]) == (413, "close")

    Local(model).run(scenario)


def test_a_stalled_upload_is_told_and_gives_its_memory_back(model, monkeypatch):
    monkeypatch.setattr(limits, "BYTES_IN_HAND", 30_000)

    async def scenario(local):
        for _ in range(2):
            link = await local.connect()
            link.send(request("/classify", bytes(20_000), content_length=25_000))
            await until(lambda: local.engine.budgets.memory.taken.total(0) == 20_000)
            await local.let_time_pass()
            assert (await link.reply()).status == 408
            assert await link.is_closed()

    Local(model).run(scenario)


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET / HTTP/1.1\r\nHo",
        request("/generate?label=apple&count=64"),
        request("/nowhere", b"x", content_length=9),
    ],
)
def test_a_caller_that_neither_sends_nor_reads_is_dropped(model, sent):
    async def scenario(local):
        local.networks.gate.set()
        (await local.connect()).send(sent)
        while local.connections.open:
            await local.let_time_pass()

    Local(model).run(scenario)


def test_a_caller_that_waits_for_us_is_kept(model):
    async def scenario(local):
        replies = await local.in_hand(1, "/generate?label=apple&count=8")
        await local.let_time_pass()
        local.networks.gate.set()
        assert (await replies)[0].status == 200

    Local(model).run(scenario)


def test_at_the_limit_the_longest_idle_connections_make_room(model, caplog):
    async def scenario(local):
        busy = await local.in_hand(1, "/generate?label=apple&count=8")
        idle = [await local.connect() for _ in range(8)]
        assert json.loads((await local.call("/healthz")).body) == {"status": "alive"}
        assert await idle[0].is_closed()
        idle[-1].send(request("/metrics"))
        assert b"neverreal_connections_evicted_total 5.0" in (await idle[-1].reply()).body
        local.networks.gate.set()
        assert (await busy)[0].status == 200

    Local(model, most=5).run(scenario)
    assert ["ulimit" in message for message in caplog.messages] == [True]
