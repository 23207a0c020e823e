"""A support agent's refund tool, behind a budget for each customer."""

from gatekeeper import Blocked, Guard, read_capture, replay
from tests.helpers import policy

DAILY = {"id": "daily", "type": "budget", "tools": ["refund"], "scope": "shared", "key": "caller.customer"}
DAILY |= {"arg": "amount", "max_total": 500, "window": "24h"}
ASK = {"id": "large", "type": "argument_limit", "tools": ["refund"], "arg": "amount", "max": 300, "action": "ask"}


class Shop:
    """One process. It records in its store, unless told otherwise."""

    def __init__(self, store, *gates, top=(), **settings):
        self.policy = policy(*(gates or [DAILY]), **dict(top))
        self.guard = Guard(self.policy, store=store, **{"record": store and True} | settings)
        self.capture = settings.get("record") or store
        self.refusal = None

    def call(self, tool, session="s", customer="ann", result="ok", **arguments):
        """Whether it ran."""

        def run(**_):
            if isinstance(result, Exception):
                raise result
            return result

        try:
            with self.guard.session(session, caller=customer and {"customer": customer}):
                self.guard.tool(run, name=tool)(**arguments)
        except Blocked as blocked:
            self.refusal = blocked.refusal
            return False
        except LookupError:
            pass
        return True

    def refund(self, amount, session="s", customer="ann", **more):
        return self.call("refund", session, customer, amount=amount, **more)

    def assert_replays(self, *captures):
        found = replay(read_capture(*captures or [self.capture]), baseline="recorded", candidate=self.policy)
        assert (found.divergences, found.summary.unreadable, found.summary.calls > 0) == ([], 0, True)
