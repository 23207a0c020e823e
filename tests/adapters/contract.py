"""What every adapter promises. A framework's test class inherits these, and gives its scripted agent as `agent`."""

from contextlib import suppress

import pytest

from gatekeeper import Approvals, read_capture
from gatekeeper._live.conversation import CallInFlight
from gatekeeper._live.live_session import LiveSession
from tests.adapters.scripted import ASK, CAP, CLAMP, ORIGIN, SYSTEM, Recorded, budget, pay, read


class Contract:
    marks_errors = True

    def test_allows_blocks_and_rewrites(self, agent, tmp_path):
        live = Recorded(tmp_path, CAP, CLAMP)
        run = agent(live.guard, [pay("a", 5)], [pay("b", 5000)], [pay("c", 70)])
        assert run.say("Pay ann.") == []
        assert run.ran == [("ann", 5), ("ann", 50)]
        refusal = "Blocked by policy gate 'cap': amount is above 1000 (amount; limit 1000)."
        assert run.seen == {"a": "paid 5", "b": refusal, "c": "paid 50"}
        assert run.errors == ({"b"} if self.marks_errors else set())
        assert [each["amount"] for each in live.records("call", "arguments")] == [5, 5000, 70]
        live.assert_replays()

    def test_gates_results(self, agent, tmp_path):
        live = Recorded(tmp_path)
        run = agent(live.guard, [read("a", "note"), read("b", "pin"), read("c", "memo")])
        run.say("Read them.")
        assert (run.seen["a"], run.seen["b"]) == ("hello", "the pin is ████████")
        assert run.seen["c"].startswith("Result withheld by policy gate 'memo'")
        live.assert_replays()

    def test_reports_a_failure_and_gates_its_text(self, agent, tmp_path):
        live = Recorded(tmp_path)
        run = agent(live.guard, [read("a", "4711")])
        run.say("Read it.")
        assert "4711" not in run.seen["a"]
        with suppress(ValueError):
            agent(live.guard, [read("b", "absent")]).say("Read it.")
        assert live.records("result", "id", "error") == [("a", True), ("b", True)]
        live.assert_replays()

    def test_parallel_calls_share_a_turn_and_a_budget(self, agent, tmp_path):
        live = Recorded(tmp_path, budget(3))
        run = agent(live.guard, [pay(f"p{n}", n) for n in range(6)], [pay("late", 1)])
        run.say("Pay.")
        assert len(run.ran) == 3
        *together, late = live.records("call", "turn")
        assert len(together) == 6 and len(set(together)) == 1 and late not in (together[0], None)
        live.assert_replays()

    def test_an_approved_call_is_charged_once(self, agent, tmp_path):
        live = Recorded(tmp_path, ASK, budget(3))
        run = agent(live.guard, [pay("a", 500), pay("b", 1)], [pay("c", 2)], [pay("d", 3)])
        assert run.say("Pay.") == ["a"]
        assert ("ann", 500) not in run.ran
        assert run.resume(a=True) == []
        assert sorted(run.ran) == [("ann", 1), ("ann", 2), ("ann", 500)]
        assert (run.seen["a"], run.seen["b"]) == ("paid 500", "paid 1")
        assert "'budget'" in run.seen["d"]
        assert sorted(live.records("call", "id")) == ["a", "b", "c", "d"]
        assert live.records("approval", "id", "approved") == [("a", True)]
        live.assert_replays()

    def test_a_call_resumed_in_another_process_is_judged_with_what_the_user_said(self, agent, tmp_path):
        told = {"type": "cel", "tools": ["pay"], "expression": 'last_user_message != "Pay bob."'}
        first = agent(Recorded(tmp_path / "1", ORIGIN, told, ASK).guard, [pay("a", 500, "bob")])
        assert first.say("Pay bob.") == ["a"]
        live = Recorded(tmp_path / "2", ORIGIN, told, ASK)
        second = agent(live.guard)
        second.take_over(first)
        assert second.resume(a=True) == []
        assert second.ran == [("bob", 500)]
        assert sorted(live.records("message", "text")) == ["Pay bob.", SYSTEM]
        live.assert_replays()

    @pytest.mark.parametrize("approved", [True, False])
    def test_with_a_store_another_process_answers_and_goes_on(self, agent, tmp_path, store, approved):
        looked_up = {"type": "sequence", "tools": ["pay"], "requires": "read"}
        gates = [looked_up, ASK, budget(1, scope="shared", key="caller.customer")]
        before, live = (Recorded(tmp_path, *gates, store=store) for _ in range(2))
        first = agent(before.guard, [read("r", "note")], [pay("a", 500)], caller={"customer": "ann"})
        assert first.say("Pay.") == ["a"]
        second = agent(live.guard, [pay("b", 1)])
        second.take_over(first)
        assert second.resume(a=approved) == []
        assert second.ran == [("ann", 500) if approved else ("ann", 1)]
        assert (live.records("call", "id"), len(set(live.records("call", "session")))) == (["r", "a", "b"], 1)
        assert live.records("approval", "id", "approved") == [("a", approved)]
        assert live.records("message", "text") == [SYSTEM, "Pay."]
        live.assert_replays()

    def test_a_denial_in_the_store_outweighs_the_frameworks_approval(self, agent, tmp_path):
        live = Recorded(tmp_path, ASK, store=f"sqlite:///{tmp_path}/store.db")
        run = agent(live.guard, [pay("a", 500)])
        assert run.say("Pay.") == ["a"]
        Approvals(live.file).answer(Approvals(live.file).waiting()[0]["id"], False, by="ines")
        assert (run.resume(a=True), run.ran) == ([], [])
        assert live.records("approval", "approved", "by") == [(False, "ines")]
        live.assert_replays()

    def test_a_store_that_is_down_blocks_the_call_and_the_run_goes_on(self, agent, tmp_path):
        (tmp_path / "folder").write_text("")
        run = agent(Recorded(tmp_path, budget(5), store=f"sqlite:///{tmp_path}/folder/store.db").guard, [pay("a", 1)])
        assert (run.say("Pay."), run.ran) == ([], [])
        assert "the store cannot be used" in run.seen["a"]

    def test_a_result_that_outlives_its_session_is_gated_and_replays(self, agent, tmp_path):
        def close() -> str:
            """Close the ticket."""
            live.guard.end_session("s")
            live.guard.tool(lambda: "", name="other", session="s")()
            return "closed with 4711"

        live = Recorded(tmp_path)
        run = agent(live.guard, [("a", "close", {})], tools=[close], session="s")
        run.say("Close it.")
        assert run.seen == {"a": "closed with ████████"}
        kinds = [type(event).__name__ for event in read_capture(live.file) if event.session == "s"]
        assert kinds[-3:] == ["ToolCall", "ToolResult", "SessionEnd"]
        live.assert_replays()

    def test_a_denial_releases_the_charge(self, agent, tmp_path):
        live = Recorded(tmp_path, ASK, budget(2))
        run = agent(live.guard, [pay("a", 500), pay("b", 600)], [pay("c", 2)], [pay("d", 3)])
        assert sorted(run.say("Pay.")) == ["a", "b"]
        assert run.resume(a=False, b=True) == []
        assert run.ran == [("ann", 600), ("ann", 2)]
        assert sorted(live.records("approval", "id", "approved")) == [("a", False), ("b", True)]
        live.assert_replays()

    def test_an_approved_rewrite_runs_rewritten(self, agent, tmp_path):
        live = Recorded(tmp_path, CLAMP | {"max": 300}, ASK, budget(1))
        run = agent(live.guard, [pay("a", 900)])
        assert run.say("Pay.") == ["a"]
        assert run.resume(a=True) == []
        assert run.ran == [("ann", 300)]
        live.assert_replays()

    def test_a_result_vouches_only_after_its_turn(self, agent, tmp_path):
        live = Recorded(tmp_path, ORIGIN)
        run = agent(live.guard, [read("a", "payee"), pay("b", 1, "carol")], [pay("c", 2, "carol")])
        run.say("Pay the payee.")
        assert run.ran == ["payee", ("carol", 2)]
        live.assert_replays()

    def test_passes_each_message_on_once(self, agent, tmp_path):
        live = Recorded(tmp_path, ORIGIN, ASK)
        run = agent(live.guard, [pay("a", 1, "bob"), pay("b", 2, "eve")], [pay("c", 500, "the-bank")], session="s")
        run.say("Pay bob.")
        run.resume(c=True)
        assert run.ran == [("bob", 1), ("the-bank", 500)]
        assert live.records("message", "role", "text") == [("system", SYSTEM), ("user", "Pay bob.")]
        live.assert_replays()

    @pytest.mark.parametrize("with_history", [True, False])
    def test_the_last_user_message_may_repeat_an_earlier_one(self, agent, tmp_path, with_history):
        live = Recorded(tmp_path, {"type": "cel", "tools": ["pay"], "expression": 'last_user_message != "yes"'})
        run = agent(live.guard, [pay("a", 1)], [], [pay("b", 2)], [], [pay("c", 3)], session="s")
        for text in ("yes", "no", "yes"):
            run.say(text, afresh=not with_history)
        assert run.ran == [("ann", 1), ("ann", 3)]
        assert live.records("message", "text") == [SYSTEM, "yes", "no", "yes"]
        live.assert_replays()

    def test_passes_on_what_the_assistant_said_if_the_policy_reads_it(self, agent, tmp_path):
        live = Recorded(tmp_path, {"type": "cel", "tools": ["pay"], "expression": 'answered_message != "done"'})
        run = agent(live.guard, [pay("a", 1)], [], [pay("b", 2)], session="s")
        for text in ("pay", "again"):
            run.say(text)
        assert (run.ran, live.records("message", "text")) == ([("ann", 2)], [SYSTEM, "pay", "done", "again"])
        live.assert_replays()

    @pytest.mark.parametrize(("session", "payments"), [(None, 2), ("one", 1), (lambda context: "one", 1)])
    def test_sessions_are_apart_unless_named_alike(self, agent, tmp_path, session, payments):
        live = Recorded(tmp_path, budget(1))
        run = agent(live.guard, [pay("a", 1)], [], [pay("a", 2)], session=session)
        run.say("Pay.")
        run.say("Pay.", afresh=True)
        assert len(run.ran) == payments
        live.assert_replays()

    def test_follows_the_guards_current_session(self, agent, tmp_path):
        live = Recorded(tmp_path)
        with live.guard.session("ticket-81"):
            agent(live.guard, [pay("a", 1)]).say("Pay.")
        assert live.records("call", "session") == ["ticket-81"]

    def test_takes_a_policy_and_a_guards_settings(self, agent, tmp_path):
        live = Recorded(tmp_path, CAP)
        run = agent(live.policy, [pay("a", 5000)], record=live.file)
        run.say("Pay.")
        assert run.ran == []
        live.assert_replays()

    @pytest.mark.parametrize(("owner", "step", "ran"), [(LiveSession, "check", []), (CallInFlight, "finish", ["note"])])
    def test_fails_closed(self, agent, tmp_path, monkeypatch, owner, step, ran):
        monkeypatch.setattr(owner, step, lambda *arguments, **options: 1 / 0)
        run = agent(Recorded(tmp_path).guard, [read("a", "note")])
        with suppress(Exception):
            run.say("Read.")
        assert run.ran == ran
        assert "hello" not in str(run.seen)


class CannotPause:
    """For a framework in which a run may have no way to wait."""

    @pytest.mark.parametrize(
        ("ask", "ran"),
        [
            (None, []),
            (lambda request: False, []),
            (lambda request: True, [("ann", 500)]),
            (lambda request: request.arguments | {"amount": 7}, [("ann", 7)]),
            (lambda request: request.arguments | {"amount": 7000}, []),
        ],
    )
    def test_asks_the_callback_where_it_cannot_pause(self, agent, tmp_path, ask, ran):
        live = Recorded(tmp_path, CAP, ASK, ask=ask)
        run = agent(live.guard, [pay("a", 500)], pause=False)
        assert run.say("Pay.") == []
        assert run.ran == ran
        assert run.seen["a"].startswith("paid" if ran else "Blocked")
        live.assert_replays()


class Edits:
    """For a framework whose approver can edit a call."""

    @pytest.mark.parametrize(("amount", "ran"), [(7, [("ann", 7)]), (7000, [("ann", 1)])])
    def test_an_edit_is_judged_again(self, agent, tmp_path, amount, ran):
        live = Recorded(tmp_path, CAP, ASK, budget(1))
        run = agent(live.guard, [pay("a", 500)], [pay("b", 1)])
        run.say("Pay.")
        assert run.resume(a={"to": "ann", "amount": amount}) == []
        assert run.ran == ran
        live.assert_replays()

    def test_an_edit_may_need_approval_too(self, agent, tmp_path):
        live, edit = Recorded(tmp_path, ASK, budget(1)), {"to": "ann", "amount": 400}
        run = agent(live.guard, [pay("a", 500)])
        run.say("Pay.")
        assert run.resume(a=edit) == ["a"]
        assert run.ran == []
        assert run.resume(a=edit) == []
        assert run.ran == [("ann", 400)]
        live.assert_replays()
