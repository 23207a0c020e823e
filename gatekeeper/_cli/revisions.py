"""Reading files as they are in a git revision. Git runs without a shell, and may not fetch anything."""

import os
import posixpath
import subprocess

from gatekeeper._model.errors import PolicyError
from gatekeeper._model.files import MAX_FILE_BYTES, decode_text

# A partial clone would otherwise fetch a missing file from its remote.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_TERMINAL_PROMPT": "0"}


class Revision:
    """The commit in `REVISION:PATH`. As in git, the path is from the repository's root unless it starts with a dot."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.revision, _, path = name.partition(":")
        if not self.revision or self.revision.startswith("-") or not path:
            raise PolicyError(
                "no such file, and not REVISION:PATH", name, hint="write it like main:policies/agent.toml"
            )
        folder = self._git("rev-parse", "--show-prefix")
        if folder.returncode:
            cause = _text(folder.stderr).partition("\n")[0].removeprefix("fatal: ")
            raise PolicyError(f"no such file, and git cannot look for it: {cause}", name)
        self.path = posixpath.join(_text(folder.stdout), path) if path.startswith(("./", "../")) else path
        found = self._git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{self.revision}^{{commit}}")
        self.commit = _text(found.stdout)
        if found.returncode or not self.commit.isalnum():
            raise self._missing_revision()

    def read(self, path: str) -> str:
        """The text of a file, by its path from the root. Raises `PolicyError`."""
        path = posixpath.normpath(path)
        name = f"{self.revision}:{path}"
        if path.startswith(("/", "../")):
            raise PolicyError("it is outside the repository, so no revision has it", name)
        if not path.isprintable():
            raise PolicyError("the path has a control code", name)
        asked = self._git("cat-file", "--batch-check", "--follow-symlinks", stdin=f"{self.commit}:{path}\n")
        match _text(asked.stdout).split():
            case [blob, "blob", size] if size.isdigit() and not asked.returncode:
                if int(size) > MAX_FILE_BYTES:
                    raise PolicyError("the file is larger than the limit of 10 MiB", name)
                content = self._git("cat-file", "blob", blob)
                if not content.returncode:
                    return decode_text(content.stdout, name, PolicyError)
            case [_, "tree", _]:
                raise PolicyError("it is a folder", name)
            case ["symlink", *_]:
                raise PolicyError("it is a link that leads out of the repository", name)
        raise self._missing_file(path, name)

    def _missing_file(self, path: str, name: str) -> PolicyError:
        if not self._git("rev-parse", "--verify", "--quiet", f"{self.commit}:{path}").returncode:
            hint = "it may be a broken link; in a partial clone, fetch it first, for example with git show"
            return PolicyError(f"{self.revision} lists the file, but this clone cannot read it", name, hint=hint)
        root = _text(self._git("rev-parse", "--show-toplevel").stdout)
        if path == posixpath.normpath(self.path) and os.path.lexists(posixpath.join(root, path)):
            hint = "for a policy that this change adds, leave out --baseline; for one that it moves, give the old path"
            return PolicyError(f"{self.revision} has no such file, though the working tree has", name, hint=hint)
        hint = "the path is from the repository's root; write REVISION:./PATH for one from the current folder"
        return PolicyError(f"{self.revision} has no such file", name, hint=hint if path == self.path else None)

    def _missing_revision(self) -> PolicyError:
        problem = f"no such file, and git has no revision '{self.revision}'"
        hint = "fetch it first, or check its name"
        if _text(self._git("rev-parse", "--is-shallow-repository").stdout) == "true":
            problem += " in this shallow clone"
            hint = "fetch it first; with actions/checkout, set fetch-depth: 0"
        if not self._git("rev-parse", "--verify", "--quiet", f"refs/remotes/origin/{self.revision}").returncode:
            hint = f"did you mean 'origin/{self.revision}'?"
        return PolicyError(problem, self._name, hint=hint)

    def _git(self, *arguments: str, stdin: str = "") -> "subprocess.CompletedProcess[bytes]":
        try:
            return subprocess.run(
                ["git", *arguments], input=os.fsencode(stdin), capture_output=True, env=os.environ | _OFFLINE
            )
        except FileNotFoundError:
            raise PolicyError("no such file, and git is not installed to look for it", self._name) from None


def _text(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")
