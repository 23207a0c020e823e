from typing import Annotated

from typer import Argument, Option


def command(
    file: Annotated[str, Argument(metavar="[FILE]", help="The policy to write.")] = "gatekeeper.toml",
    extends: Annotated[
        str, Option("--extends", metavar="@NAME", help="The packaged policy to start from.")
    ] = "@coding-agent",
) -> None:
    """Write a short policy of your own that extends a packaged one."""
    from pathlib import Path

    from gatekeeper._cli.output import show
    from gatekeeper._model.errors import GatekeeperError
    from gatekeeper._policy.packaged import require_packaged
    from gatekeeper._report.authoring.starter import next_steps, starter_policy

    if file.startswith("@"):
        raise GatekeeperError(f"'{file}' is no name for a new file", hint=f"to start from it, write --extends {file}")
    base = f"@{extends.removeprefix('@').removesuffix('.toml')}"
    require_packaged(base)
    try:
        with Path(file).open("x", encoding="utf-8") as written:
            written.write(starter_policy(base))
    except FileExistsError:
        raise GatekeeperError("it exists already, and was not changed", file, hint="name another file") from None
    show(next_steps(file, base))
