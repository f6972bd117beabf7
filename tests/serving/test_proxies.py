"""Pages on other sites, and a path prefix."""

import json

import pytest

from neverreal import NeverrealError
from neverreal.api.settings import parse_origin, parse_root_path
from tests.serving.in_process import Local

OURS = "https://app.example.com"
PREFLIGHT = {"method": "OPTIONS", "access_control_request_method": "POST"}


def granted(reply):
    return reply.headers.get("access-control-allow-origin")


def test_no_origin_is_allowed_by_default(model):
    async def scenario(local):
        assert granted(await local.call("/model", origin=OURS)) is None
        reply = await local.call("/classify", origin=OURS, **PREFLIGHT)
        assert (reply.status, granted(reply)) == (405, None)

    Local(model).run(scenario)


def test_only_named_origins_may_read_replies_and_refusals(model):
    async def scenario(local):
        wanted = {"access_control_request_headers": "Authorization"}
        asked = await local.call("/classify", origin=OURS, **PREFLIGHT, **wanted)
        assert (asked.status, granted(asked)) == (200, OURS)
        assert "Authorization" in asked.headers["access-control-allow-headers"]
        refused = await local.call("/model", origin=OURS)
        assert (refused.status, granted(refused)) == (401, OURS)
        fake = await local.call("/generate?label=apple", origin=OURS, authorization="Bearer k")
        assert (fake.status, granted(fake)) == (200, OURS)
        assert "X-Seed" in fake.headers["access-control-expose-headers"]
        for other in (f"{OURS}.example.net", "null"):
            assert (await local.call("/classify", origin=other, **PREFLIGHT)).status == 400
            assert granted(await local.call("/healthz", origin=other)) is None

    Local(model, api_key="k", cors_origins=(OURS,)).run(scenario)


def test_routes_answer_with_and_without_the_root_path(model):
    async def scenario(local):
        for prefix in ("/ml/fruit", ""):
            assert b"page.js" in (await local.call(f"{prefix}/")).body
            assert (await local.call(f"{prefix}/model")).status == 401
            document = json.loads((await local.call(f"{prefix}/openapi.json")).body)
            assert document["servers"] == [{"url": "/ml/fruit"}]
        assert (await local.call("/ml/fruit")).headers["location"] == "/ml/fruit/"
        assert (await local.call("/ml/fruitmodel")).status == 404
        assert b'{route="/model",status="401"} 2.0' in (await local.call("/metrics")).body

    Local(model, api_key="k", root_path="/ml/fruit").run(scenario)


def test_options_are_read_as_people_write_them():
    assert parse_origin("HTTPS://App.Example.com:443/") == OURS
    assert parse_origin("http://[::1]:5173") == "http://[::1]:5173"
    assert [parse_root_path(text) for text in ("ml/", "/a/b", "/", "")] == ["/ml", "/a/b", "", ""]
    for text in ("*", "example.com", f"{OURS}/page", f"{OURS},{OURS}", f"{OURS}\r\nx: y"):
        with pytest.raises(NeverrealError, match="not an origin"):
            parse_origin(text)
    for text in ("/a b", "/../x", f"{OURS}/ml", "/a\n"):
        with pytest.raises(NeverrealError, match="--root-path"):
            parse_root_path(text)
