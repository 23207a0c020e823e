import pytest

from gatekeeper._model.sameness import same_value
from gatekeeper.plugin import decode_result, to_seconds


@pytest.mark.parametrize(
    "time",
    ["2026-01-01T01:00:00+01:00", "2026-01-01 00:00:00", 1767225600, "1767225600", 1767225600000, 1767225600 * 10**9],
)
def test_times_in_their_usual_forms(time):
    assert to_seconds(time) == 1767225600


@pytest.mark.parametrize("time", [None, "soon", float("nan"), 10**400], ids=range(4))
def test_what_is_no_time_is_not_recorded(time):
    assert to_seconds(time) is None


def test_values_compare_as_json():
    assert same_value({"a": [1.0, float("nan")], "b": 2}, {"b": 2, "a": [1, float("nan")]})
    assert not same_value([True], [1])


@pytest.mark.parametrize(
    ("how", "text"),
    [
        ("json", '{"on": "2024-05-01", "n": [1]}'),
        ("yaml", "'on': 2024-05-01\nn: [1]"),
        ("python", "{'on': '2024-05-01', 'n': (1,)}"),
    ],
)
def test_results_decode_to_plain_json(how, text):
    assert decode_result(text, how) == {"on": "2024-05-01", "n": [1]}


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("how", "text"),
    [
        ("yaml", ALIAS_BOMB),
        ("yaml", "[" * 5000),
        ("yaml", "!!python/name:os.getcwd ''"),
        ("python", "print(1)"),
        ("json", "{"),
    ],
    ids=range(5),
)
def test_a_result_that_cannot_be_decoded_safely_is_refused(how, text):
    with pytest.raises(ValueError, match=f"^the result cannot be decoded as {how}$"):
        decode_result(text, how)
