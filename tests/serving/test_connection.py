"""Callers that stall, and too many that sit idle."""

import json

import pytest

from neverreal.api import bodies, limits, protocol
from tests.serving.in_process import Local, request, until


def test_a_stalled_upload_is_told_and_gives_its_memory_back(model, monkeypatch):
    monkeypatch.setattr(bodies, "STALL_SECONDS", 0.01)
    monkeypatch.setattr(limits, "BYTES_IN_HAND", 30_000)

    async def scenario(local):
        for _ in range(2):
            link = await local.connect()
            link.send(request("/classify", bytes(20_000), content_length=25_000))
            assert (await link.reply()).status == 408
            assert await link.is_closed()

    Local(model).run(scenario)


@pytest.mark.parametrize(
    "sent", [b"", b"GET / HTTP/1.1\r\nHo", request("/generate?label=apple&count=64")]
)
def test_a_caller_that_neither_sends_nor_reads_is_dropped(model, monkeypatch, sent):
    monkeypatch.setattr(protocol, "STALL_SECONDS", 0.05)

    async def scenario(local):
        local.networks.gate.set()
        (await local.connect()).send(sent)
        await until(lambda: not local.connections)

    Local(model, idle=0.05).run(scenario)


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
