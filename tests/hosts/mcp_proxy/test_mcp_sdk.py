"""The proxy between the real client and a real server, under both revisions, over stdio and over HTTP."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from tests.hosts.mcp_proxy.proxying import HERE, YES, Setup

GATES = [
    {"type": "forbidden_tool", "tools": ["wipe"], "id": "no-wipe"},
    {"type": "clamp", "tools": ["refund"], "arg": "amount", "max": 500},
    {"type": "argument_limit", "tools": ["refund"], "arg": "amount", "max": 100, "action": "ask", "id": "big"},
    {"type": "budget", "tools": ["refund"], "arg": "amount", "max_total": 650},
    {"type": "clamp", "tools": ["paint"], "arg": "litres", "max": 5},
    {"type": "forbidden_tool", "tools": ["paint"], "action": "ask"},
    {"type": "budget", "tools": ["paint"], "arg": "litres", "max_total": 5},
    {"type": "forbidden_tool", "tools": ["cancel_order"], "when": "facts.order[args.order_id].status != 'pending'"},
]
RESULTS = [
    {"type": "pattern", "pattern": "pin-[0-9]+", "action": "redact"},
    {"type": "pattern", "pattern": "classified", "id": "secret"},
    {"type": "size", "max": 300, "action": "truncate"},
]
FACTS = [{"name": "order", "tools": ["get_order"], "key": "order_id"}]
MASK = "████████"


class Shop(Setup):
    def __init__(self, folder, mode, server="shop_server.py"):
        super().__init__(folder, *GATES, results=RESULTS, facts=FACTS, after_mutate="recheck")
        self.questions, self.answer = [], YES
        self.notices = asyncio.Queue()
        arguments = self.arguments(server, "--hide-blocked")
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        self.client = Client(server, mode=mode, elicitation_callback=self._elicit, message_handler=self.notices.put)
        self.log.touch()

    async def _elicit(self, context, params):
        self.questions.append(params.message)
        own = params.message == "Which colour?"
        return ElicitResult(action="accept", content={"colour": "red"}) if own else ElicitResult(**self.answer)

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        return result.is_error, result.content[0].text

    def ran(self):
        """Since the last look."""
        lines = self.log.read_text().splitlines()
        self.log.write_text("")
        return [json.loads(line) for line in lines]


async def allows_and_blocks(shop):
    names = [tool.name for tool in (await shop.client.list_tools()).tools]
    assert "wipe" not in names and {"refund", "paint", "cancel_order"} <= set(names)
    assert await shop.call("refund", amount=50) == (False, "refunded 50")
    assert await shop.call("wipe") == (True, "Blocked by policy gate 'no-wipe': the tool is forbidden.")
    assert shop.ran() == [["refund", 50]]


async def asks_about_the_rewritten_call(shop):
    for shop.answer in ({"action": "decline"}, {"action": "accept", "content": {"approve": False}}):
        failed, said = await shop.call("refund", amount=9000)
        assert failed and "approval was refused" in said
    assert shop.ran() == []
    shop.answer = YES
    # The budget has room for this only if the refused asks were released.
    assert await shop.call("refund", amount=9000) == (False, "refunded 500")
    assert shop.ran() == [["refund", 500]]
    assert len(shop.questions) == 3 and '{"amount": 500}' in shop.questions[-1]


async def charges_the_servers_own_round_trip_once(shop):
    shop.questions.clear()
    assert await shop.call("paint", litres=9) == (False, "5 of red")
    assert len(shop.questions) == 2 and shop.questions[1] == "Which colour?"
    assert (await shop.call("paint", litres=1))[0]
    assert shop.ran() == [["paint", 5]]


async def holds_a_budget_under_parallel_calls(shop):
    answers = await asyncio.gather(*(shop.call("refund", amount=10 + number % 2) for number in range(30)))
    spent = [amount for _, amount in shop.ran()]
    assert 90 < sum(spent) <= 100 and len(spent) == sum(not failed for failed, _ in answers)


async def gates_results(shop):
    call = shop.client.call_tool
    said = await call("say", {"text": "use pin-1234"})
    assert (said.content[0].text, said.structured_content) == (f"use {MASK}", {"result": f"use {MASK}"})
    order = await call("get_order", {"order_id": "A", "note": "pin-1"})
    assert json.loads(order.content[0].text) == order.structured_content == {"status": "pending", "note": MASK}
    orders = await call("list_orders", {"note": "pin-1"})
    assert [json.loads(block.text) for block in orders.content] == orders.structured_content["result"]
    assert [each["note"] for each in orders.structured_content["result"]] == [MASK, ""]
    assert (await call("attach", {"text": "pin-1"})).content[0].resource.text == MASK
    withheld = await call("say", {"text": "classified plans"})
    assert withheld.is_error and "plans" not in withheld.model_dump_json()
    cut = await call("get_order", {"order_id": "C", "note": "x" * 900})
    assert cut.is_error and cut.structured_content is None and cut.content[0].text.endswith("[truncated]")


async def keeps_facts_from_results(shop):
    await shop.call("get_order", order_id="B", status="shipped")
    assert [(await shop.call("cancel_order", order_id=each))[0] for each in "AB"] == [False, True]
    assert shop.ran() == [["cancel_order", "A"]]


async def takes_an_approval_once_and_for_one_call(shop):
    async def call(amount, **retry):
        return await shop.client.session.call_tool("refund", {"amount": amount}, allow_input_required=True, **retry)

    def yes_to(asked, state=None):
        answers = dict.fromkeys(asked.input_requests, ElicitResult(**YES))
        return {"input_responses": answers, "request_state": state or asked.request_state}

    asked = await call(101)
    assert (await call(102, **yes_to(asked))).is_error
    assert (await call(101, **yes_to(asked))).is_error
    asked = await call(101)
    for tampered in (asked.request_state[:-1], "x" + asked.request_state):
        assert (await call(101, **yes_to(asked, tampered))).is_error
    assert shop.ran() == []
    assert not (await call(101, **yes_to(asked))).is_error
    assert (await call(101, **yes_to(asked))).is_error
    assert shop.ran() == [["refund", 101]]


async def mirrors_any_text(shop):
    for words in ("plain", " né\r\n", "=?base64?eA==?=", ""):
        assert await shop.call("say", text=words) == (False, words)


async def calls_a_tool_that_it_has_not_listed(shop):
    assert await shop.call("say", text="hello") == (False, "hello")


async def cancels(shop):
    begun = asyncio.Event()

    async def on_progress(*_):
        begun.set()

    call = asyncio.create_task(shop.client.call_tool("linger", {}, progress_callback=on_progress))
    await begun.wait()
    call.cancel()
    while not shop.log.read_text():
        await asyncio.sleep(0.02)
    assert shop.ran() == [["stopped"]]


async def hears_what_the_server_says_unasked(shop):
    while not shop.notices.empty():
        shop.notices.get_nowait()
    await shop.call("restock")
    assert (await shop.notices.get()).method == "notifications/tools/list_changed"


async def resumes_a_stream(shop):
    assert await shop.call("call_back") == (False, MASK)
    assert shop.ran() == [["call_back"]]


@contextmanager
def served(folder, flavour):
    command = [sys.executable, HERE / "shop_server.py", folder / "log", flavour]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
        finally:
            process.kill()


def run(shop, revision, *steps):
    async def connected():
        async with asyncio.timeout(90), shop.client:
            assert shop.client.protocol_version == revision
            for step in steps:
                await step(shop)

    asyncio.run(connected())
    shop.assert_replays()


REVISIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}
WHOLE_SESSION = [
    allows_and_blocks,
    asks_about_the_rewritten_call,
    charges_the_servers_own_round_trip_once,
    holds_a_budget_under_parallel_calls,
    gates_results,
    keeps_facts_from_results,
]
# The server cannot ask a question of its own with no stream or no session.
UNASKED = [step for step in WHOLE_SESSION if step is not charges_the_servers_own_round_trip_once]
OVER_HTTP = {
    ("auto", "events"): [*WHOLE_SESSION, mirrors_any_text, cancels],
    ("auto", "json"): [calls_a_tool_that_it_has_not_listed, *WHOLE_SESSION],
    ("legacy", "events"): [*WHOLE_SESSION, cancels, hears_what_the_server_says_unasked],
    ("legacy", "json"): [*UNASKED, hears_what_the_server_says_unasked],
    ("legacy", "no sessions"): UNASKED,
    ("legacy", "resumable"): [allows_and_blocks, resumes_a_stream],
}


@pytest.mark.parametrize("mode", REVISIONS)
def test_a_whole_session(tmp_path, mode):
    run(Shop(tmp_path, mode), REVISIONS[mode], *WHOLE_SESSION)


@pytest.mark.parametrize(("mode", "flavour"), OVER_HTTP)
def test_a_session_over_http(tmp_path, mode, flavour):
    with served(tmp_path, flavour) as url:
        run(Shop(tmp_path, mode, url), REVISIONS[mode], *OVER_HTTP[mode, flavour])


def test_replayed_and_tampered_state(tmp_path):
    run(Shop(tmp_path, "auto"), "2026-07-28", takes_an_approval_once_and_for_one_call)
