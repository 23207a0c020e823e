from gatekeeper._cli import options


def command(output_format: options.OutputFormat = "text") -> None:
    """List the capture formats that can be read."""
    from gatekeeper._authoring.catalogue import list_formats
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._report.authoring.catalogue_text import formats_text

    if output_format == "json":
        show_json({"schema": "gatekeeper.formats/1", "formats": list_formats()})
    else:
        show(formats_text(list_formats()))
