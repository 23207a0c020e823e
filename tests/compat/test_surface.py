"""A program written against a release keeps working."""

import re

import pytest

from tests.compat.listing.python_names import signature
from tests.compat.listing.surface import surface
from tests.compat.stored import RELEASES
from tests.compat.surface_files import REWRITE, additions, breaks, read


def test_nothing_released_is_gone_and_every_addition_is_listed():
    # One test, since listing takes seconds and each worker would do it again.
    today, problems = surface(), []
    for release in RELEASES:
        if broken := breaks(read(release), today):
            problems += [f"This breaks programs written against {release}. Restore it, and do not edit {release}.txt:"]
            problems += broken
    new, listed = additions(today), read("added")
    if new != listed:
        problems += [f"Whatever is public stays supported. If these changes are meant, run `{REWRITE}`:"]
        problems += [f"+ {line}" for line in sorted(new - listed)] + [f"- {line}" for line in sorted(listed - new)]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)


@pytest.mark.parametrize("name", [*RELEASES, "added"])
def test_no_private_module_is_listed(name):
    assert [line for line in read(name) if re.search(r"gatekeeper\w*\._", line)] == []


@pytest.mark.parametrize(
    ("changed", "is_break"),
    [
        (lambda a, b=1, c=2, *, d=3: None, False),
        (lambda a=0, b=1, *, d=3: None, False),
        (lambda a, b=1, d=3: None, False),
        (lambda a, b=1, *, d=3, e: None, True),
        (lambda a, c=2, b=1, *, d=3: None, True),
        (lambda a, b=2, *, d=3: None, True),
        (lambda a, b, *, d=3: None, True),
        (lambda a, *, b=1, d=3: None, True),
        (lambda a, /, b=1, *, d=3: None, True),
        (lambda a, b=1: None, True),
    ],
)
def test_which_changes_of_a_signature_are_breaks(changed, is_break):
    released = set(signature("f", lambda a, b=1, *, d=3: None))
    assert bool(breaks(released, set(signature("f", changed)))) == is_break
