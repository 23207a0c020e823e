"""The policy that an option names: a file, `@NAME` for a packaged one, or `REVISION:PATH` for one in git."""

import os.path
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from gatekeeper._engine.policy import Policy, load_policy
from gatekeeper._model.errors import PolicyError
from gatekeeper._model.files import read_text
from gatekeeper._policy.packaged import is_packaged_file, packaged_file


class NamedPolicy(NamedTuple):
    policy: Policy
    texts: dict[str, str]
    """Each file that was read, by its path."""
    commit: str | None = None
    revision: str | None = None
    """REVISION:PATH, as it was typed."""


def load_named(name: str) -> Policy:
    """Raises `PolicyError`."""
    return open_named(name).policy


def open_named(name: str) -> NamedPolicy:
    """A file of that name wins over a revision."""
    if not name.strip():
        raise PolicyError(
            "the policy's name is empty", hint="name a file; if a variable gives the name, it may be unset"
        )
    if ":" not in name or os.path.lexists(name):
        try:
            return _load(name, partial(read_text, error=PolicyError))
        except PolicyError as failure:
            raise PolicyError(failure.problem, failure.file, failure.line, _guess(name) or failure.hint) from None
    from gatekeeper._cli.revisions import Revision

    revision = Revision(name)
    # The loader joins and resolves paths. Under a folder that does not exist, the working tree has no say in that.
    root = f"{revision.commit}:/"

    def read(path: str) -> str:
        return read_text(path, PolicyError) if is_packaged_file(path) else revision.read(path.removeprefix(root))

    try:
        loaded = _load(root + revision.path, read)
    except PolicyError as failure:
        file = failure.file and failure.file.replace(root, f"{revision.revision}:", 1)
        raise PolicyError(failure.problem, file, failure.line, failure.hint) from None
    return loaded._replace(commit=revision.commit, revision=name)


def _guess(name: str) -> str | None:
    """What may have been meant by a name that is no file."""
    if os.path.isdir(name):  # noqa: PTH112 - it never raises
        return f"name the policy files in it, as in {Path(name) / '*.toml'}"
    if packaged_file(f"@{name}") and not os.path.lexists(name):
        return f"for the packaged policy, write @{name.removesuffix('.toml')}"
    if not os.path.lexists(name) and not name.startswith("@") and not name.lower().endswith(".toml"):
        return f"if it is a git revision, add the policy's path, as in {name}:policies/agent.toml"
    return None


def _load(path: str, read: Callable[[str], str]) -> NamedPolicy:
    texts: dict[str, str] = {}

    def remember(file: str) -> str:
        texts[file] = read(file)
        return texts[file]

    return NamedPolicy(load_policy(path, remember), texts)


def name_revisions(envelope: dict[str, Any], policies: Mapping[str, NamedPolicy]) -> None:
    """In a report's envelope, say of each side that came from git how it was named, and its commit."""
    for side, named in policies.items():
        if named.commit is not None:
            envelope["policies"][side] |= {"file": named.revision, "commit": named.commit}
