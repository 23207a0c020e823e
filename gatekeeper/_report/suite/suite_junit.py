"""A suite's report as JUnit XML: a test suite for each stage, and a test case for each item."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gatekeeper._report.escaping import xml_text
from gatekeeper._suite.report import StageReport, SuiteReport, describe_result

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def suite_junit(report: SuiteReport, *, show_values: bool) -> str:
    """It has a failure or an error exactly when the suite does not pass. A tolerated item is skipped."""
    root = Element("testsuites", name=xml_text(report.name))
    for stage in report.stages:
        _add_stage(_suite(root, f"{report.name}.{stage.name}", report), stage, show_values)
    if report.problems:
        _case(_suite(root, report.name, report), "the run", "error", "error", report.problems)
    for element in (root, *root):
        element.attrib |= {key: str(len(element.findall(f".//{tag}"))) for key, tag in _COUNTED.items()}
    indent(root)
    # ASCII, so that it is valid whatever the encoding of standard output.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="us-ascii").decode()}\n'


def _suite(root: Element, name: str, report: SuiteReport) -> Element:
    suite = SubElement(root, "testsuite", name=xml_text(name), timestamp=report.envelope["time"].removesuffix("Z"))
    SubElement(SubElement(suite, "properties"), "property", name="run_id", value=report.envelope["run_id"])
    return suite


def _add_stage(suite: Element, stage: StageReport, show_values: bool) -> None:
    if stage.error:
        _case(suite, "the stage runs", "error", stage.error.outcome, [describe_result(stage.error, show_values)])
        return
    for item in stage.items:
        tag = "skipped" if item.tolerated else {"pass": None, "fail": "failure", "error": "error"}[item.status]
        problems = sorted(item.problems, key=lambda result: result.outcome != "fail")
        reasons = [describe_result(result, show_values) for result in problems]
        _case(suite, item.id, tag, problems[0].outcome if problems else "", reasons)


def _case(suite: Element, name: str, tag: str | None, kind: str, reasons: list[str]) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=xml_text(name or "(unnamed session)"))
    if tag:
        attributes = {"message": xml_text(reasons[0])} | ({} if tag == "skipped" else {"type": kind})
        SubElement(case, tag, attributes).text = xml_text("\n".join(reasons))
