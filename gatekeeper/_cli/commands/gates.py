from typing import Annotated

from typer import Argument

from gatekeeper._cli import options


def command(
    name: Annotated[str | None, Argument(metavar="[TYPE]", help="Show only this type.")] = None,
    output_format: options.OutputFormat = "text",
) -> None:
    """List the installed gate types and their settings."""
    from gatekeeper._authoring.catalogue import common_settings, list_gates
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._model.errors import GatekeeperError, suggest
    from gatekeeper._report.authoring.catalogue_text import gates_text

    installed = list_gates()
    gates = [gate for gate in installed if name in (None, gate["type"])]
    if name is not None and not gates:
        raise GatekeeperError(f"unknown gate type '{name}'", hint=suggest(name, {gate["type"] for gate in installed}))
    if output_format == "json":
        show_json({"schema": "gatekeeper.gates/1", "gates": gates, "common_settings": common_settings()})
    else:
        show(gates_text(gates, common_settings()))
