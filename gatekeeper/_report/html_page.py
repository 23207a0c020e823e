"""A report as one HTML file that loads nothing, and in which captured text stays text."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from gatekeeper._model.version import VERSION
from gatekeeper._report.escaping import escape
from gatekeeper._report.json_text import to_json
from gatekeeper._report.text import count, shortened

# A page's scripts share one scope, and each uses only those before it.
_COMMON = ("dom", "theme", "address", "stepper/run", "stepper/strip", "stepper/verdict", "stepper/stepper")
_REPLAY = ("rows", "marks", "filters", "table", "row_dialog", "group_marks", "downloads", "replay")
_SCRIPTS = {"slice": (*_COMMON, "slice/slice"), "replay": (*_COMMON, *(f"replay/{part}" for part in _REPLAY))}
_STYLES = {
    "slice": ("page", "stepper/stepper", "slice/slice"),
    "replay": ("page", "stepper/stepper", "replay/replay", "replay/review"),
}


def html_page(name: str, data: Mapping[str, Any], **fields: Any) -> Iterator[str]:
    """The template `name`, with its style and script inlined. The script gets `data`, and the template `fields`."""
    style = "".join(_asset(f"{part}.css") for part in _STYLES[name])
    script = "\n".join(_asset(f"{part}.js") for part in _SCRIPTS[name])
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"number": "{:,}".format, "counted": count, "shortened": shortened}
    return environment.get_template(f"{name}/{name}.html").generate(
        style=Markup(style),
        script=Markup(script),
        style_hash=_hash(style),
        script_hash=_hash(script),
        data=Markup(to_json(data).replace("<", "\\u003c")),
        version=VERSION,
        **fields,
    )


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _hash(text: str) -> Markup:
    return Markup(f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}")


def _printable(content: Any) -> Markup:
    """ASCII, so that the page is the same whatever encoding the stream that it is written to has."""
    if isinstance(content, Markup):
        return content
    return Markup(Markup.escape(escape(str(content))).encode("ascii", "xmlcharrefreplace").decode())
