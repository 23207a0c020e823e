from gatekeeper._cli import options


def command(output_format: options.OutputFormat = "text") -> None:
    """Print the JSON Schema of a policy file, for editors.

    It has every installed gate type, and is JSON in either format.
    """
    import json

    from typer import echo

    from gatekeeper._authoring.policy_schema import policy_schema

    echo(json.dumps(policy_schema(), indent=2))
