from typing import Annotated

from typer import Exit, Option

from gatekeeper._cli import exits, options


def command(
    captures: options.Captures,
    contract: Annotated[str, Option("--contract", metavar="FILE", help="The contract.")],
    mutate: Annotated[
        bool, Option("--mutate", help="Damage a passing capture, and list what the contract misses.")
    ] = False,
    every_check: Annotated[bool, Option("--all", help="List passing checks too. JSON always does.")] = False,
    limit: options.Limit = options.DEFAULT_LIMIT,
    input_format: options.InputFormat = None,
    map_file: options.MapFile = None,
    output_format: options.OutputFormat = "text",
) -> None:
    """Check what each session must and must not do.

    Exits with 0 only if every record is read, every check passes and, with --mutate, no mutation goes unnoticed.
    """
    from gatekeeper._cli.output import complain, show, show_json
    from gatekeeper._cli.reading import exit_for_no_calls, reading_of, warn_of_losses
    from gatekeeper._evidence.contract.checking import ContractRun
    from gatekeeper._evidence.contract.mutation_testing import mutate_contract
    from gatekeeper._evidence.contract.terms import Contract
    from gatekeeper._model.errors import GatekeeperError
    from gatekeeper._report.evidence.contract_text import contract_text, mutation_text
    from gatekeeper._report.json_text import RowSpool

    loaded = Contract.load(contract)
    with reading_of(captures, input_format, map_file) as capture:
        run, spool, shown, listed = ContractRun(capture, loaded), RowSpool(), [], 0
        mutated = mutate_contract(capture, loaded) if mutate else None
        for check in mutated.original.checks if mutated else run:
            if output_format == "json":
                spool.add(check.to_dict())
            elif every_check or check.outcome != "pass":
                listed += 1
                if not limit or listed <= limit:
                    shown.append(check)
    report = mutated.original if mutated else run.report
    report.checks = shown
    warn_of_losses(capture, report.reading.first_unreadable, report.reading.unreadable)
    if output_format == "json":
        show_json((mutated or report).to_dict() | {"checks": spool})
    elif mutated and report.passed:
        show(mutation_text(mutated, all_places=not limit))
    elif report.reading.sessions:
        show(contract_text(report, listed - len(shown), all_places=not limit))
    if not report.reading.sessions:
        exit_for_no_calls(captures, exits.FAILED if report.reading.unreadable else exits.NOTHING_TO_EVALUATE)
    if mutated and not report.passed:
        complain(GatekeeperError("nothing was mutated", hint="--mutate needs a capture that passes the contract"))
    raise Exit(exits.DONE if (mutated or report).passed else exits.FAILED)
