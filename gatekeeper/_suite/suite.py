"""A suite that can be loaded and run."""

import asyncio
from datetime import UTC, datetime

from gatekeeper._model.deadline import DeadlineRunner
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._suite import checks
from gatekeeper._suite.builder import SuiteBuilder
from gatekeeper._suite.file import load_suite
from gatekeeper._suite.items import from_agent, from_capture
from gatekeeper._suite.report import SuiteReport
from gatekeeper._suite.running import run_envelope, run_stages
from gatekeeper._suite.stages import File


class Suite(SuiteBuilder):
    """One run of an agent, or existing captures, taken through stages. Each building method returns the suite."""

    @classmethod
    def load(cls, path: File) -> "Suite":
        """Read a TOML file. If it names an agent or a function, that code is imported, and so runs."""
        return load_suite(path, Suite)

    def run(self) -> SuiteReport:
        """Run the agent once for each query, then every stage. This works inside a running event loop too."""
        return self._run(DeadlineRunner())

    async def arun(self) -> SuiteReport:
        """Like `run`, but an async agent runs on the caller's loop, and can use what is bound to it."""
        caller = DeadlineRunner(asyncio.get_running_loop())
        try:
            return await asyncio.to_thread(self._run, caller)
        finally:
            caller.close()

    def _run(self, caller: DeadlineRunner) -> SuiteReport:
        started, cases = datetime.now(UTC), list(self._cases.values())
        if self._agent is not None:
            if unasked := [case.id for case in cases if case.query is None]:
                raise GatekeeperError(f"the case '{unasked[0]}' has no query for the agent")
            try:
                gathered = from_agent(self._agent, cases, caller, self._timeout)
            finally:
                caller.close()
        elif self._capture is not None:
            gathered = from_capture(self._capture, cases)
        else:
            raise GatekeeperError("the suite has nothing to run", hint="give it an agent or captures")
        expects = any(case.expected or case.expected_tools or case.expected_arguments for case in cases)
        local = [checks.LocalChecks(checks=self._checks)] if self._checks or expects else []
        name = None if self._agent is None else getattr(self._agent, "__qualname__", type(self._agent).__name__)
        made_from = run_envelope(started, {"name": name, "version": self._agent_version}, self._capture)
        return run_stages(self.name, gathered, [*local, *self._stages], self._tolerance, made_from)
