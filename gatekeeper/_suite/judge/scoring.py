"""A model that scores a text against a rubric. It is no `Gate`, so no policy can hold it."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from typing import Any

from gatekeeper._model.deadline import require_seconds
from gatekeeper._model.settings import SettingError
from gatekeeper._model.verdict import Verdict
from gatekeeper._suite.judge.calibration import Calibration, calibrate
from gatekeeper._suite.judge.endpoint import complete, read_key, require_client, require_endpoint
from gatekeeper._suite.judge.prompt import Inconclusive, Rubric, find_rubric, read_answer
from gatekeeper._suite.judge.result import JudgeResult

MAX_CHARACTERS = 1_000_000

_RESERVED_PARAMETERS = ("model", "messages", "stream", "n")


@dataclass
class Judge:
    """Asks `model` at `endpoint`, and nowhere else. A key is sent only if `key_env` names the variable that holds it.

    `rubric` is "injection", "relevance", a TOML file or a `Rubric`. `timeout` is the seconds for one whole answer.
    `parameters` are added to the request, where None takes one out.
    """

    rubric: Rubric | str | PathLike[str]
    _: KW_ONLY
    endpoint: str
    model: str
    key_env: str | None = field(default=None, repr=False)
    threshold: float = 0.5
    timeout: float = 30
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_endpoint(self.endpoint)
        require_seconds(self.timeout)
        require_share("threshold", self.threshold)
        if not isinstance(self.model, str) or not self.model.strip():
            raise SettingError("model", "the judge needs a model", "give the name that the endpoint knows it by")
        for name in _RESERVED_PARAMETERS:
            if name in self.parameters:
                raise SettingError(("parameters", name), f"the parameter '{name}' cannot be set", "leave it out")
        self._rubric = self.rubric if isinstance(self.rubric, Rubric) else find_rubric(self.rubric)

    @property
    def needs_query(self) -> bool:
        return self._rubric.needs_query

    def describe(self) -> dict[str, Any]:
        """What a score depends on, for a report's envelope."""
        rubric = self._rubric
        return {"endpoint": self.endpoint, "model": self.model, "rubric": rubric.name, "prompt": rubric.version}

    def score(self, text: str, query: str | None = None) -> JudgeResult:
        """Ask once. Raises `GatekeeperError` only if the extra or the key is missing; other failures are results."""
        require_client()
        key, name = read_key(self.key_env), self._rubric.name
        try:
            score, explanation = read_answer(complete(self.endpoint, key, self._request(text, query), self.timeout))
        except Inconclusive as failure:
            return JudgeResult(name, None, self.threshold, self.describe(), failure.cause, failure.kind)
        return JudgeResult(name, score, self.threshold, self.describe(), explanation=explanation)

    def check(self, text: str, query: str | None = None) -> Verdict:
        """As a text gate: block at or below the threshold, and block as an error when there is no score."""
        return self.score(text, query).verdict

    def calibrate(self, items: Iterable[Mapping[str, Any]] | str | PathLike[str], repeats: int = 3) -> Calibration:
        """Measure the judge on items with `text`, a `label` of allow or block, and optionally `query` and `id`."""
        return calibrate(self, items, repeats)

    def _request(self, text: str, query: str | None) -> dict[str, Any]:
        if not isinstance(text, str) or not isinstance(query, str | None):
            raise Inconclusive("input", "only text can be judged")
        if not text.strip():
            raise Inconclusive("input", "the text is empty")
        if self.needs_query and not (query or "").strip():
            raise Inconclusive("input", "the rubric needs the query, and there is none")
        if len(text) + len(query or "") > MAX_CHARACTERS:
            # Judging only the start would let anything through that stands at the end.
            raise Inconclusive("input", f"the text is longer than the limit of {MAX_CHARACTERS:,} characters")
        parameters = {name: value for name, value in {"temperature": 0, **self.parameters}.items() if value is not None}
        return parameters | {"model": self.model, "messages": self._rubric.messages(text, query), "stream": False}


def require_share(key: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value <= 1:
        raise SettingError(key, f"'{key}' cannot be {value!r:.30}", "it takes a number from 0 to 1")
