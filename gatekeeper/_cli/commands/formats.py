from gatekeeper._cli import options


def command(output_format: options.OutputFormat = "text") -> None:
    """List the capture formats that can be read, and the packaged field maps."""
    from gatekeeper._authoring.catalogue import list_formats, list_maps
    from gatekeeper._cli.output import show, show_json
    from gatekeeper._report.authoring.catalogue_text import formats_text

    if output_format == "json":
        show_json({"schema": "gatekeeper.formats/1", "formats": list_formats(), "maps": list_maps()})
    else:
        show(formats_text(list_formats(), list_maps()))
