from typing import Annotated

from typer import Argument, Exit

from gatekeeper._cli import exits, options


def command(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help="Policy files.")],
    output_format: options.OutputFormat = "text",
) -> None:
    """Run the examples in policies.

    Exits with 1 if one fails, and with 3 if there are none.
    """
    from gatekeeper._authoring.example_runs import run_examples
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._cli.policies import load_named
    from gatekeeper._report.authoring.examples_text import examples_text

    reports = [run_examples(load_named(path)) for path in policies]
    total, failed = sum(len(each.expectations) for each in reports), sum(len(each.failures) for each in reports)
    if output_format == "json":
        summary = {"expectations": total, "passed": total - failed, "failed": failed}
        show_json({"schema": "gatekeeper.test/1", "summary": summary, "policies": [each.to_dict() for each in reports]})
    else:
        show(block for report in reports for block in examples_text(report))
    raise Exit(exits.FAILED if failed else exits.DONE if total else exits.NOTHING_TO_EVALUATE)
