import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper._model.sameness import same_value
from gatekeeper.plugin import value_key

MODES = ("json", "key", "surely", "possibly", "name")


@pytest.mark.parametrize(
    ("left", "right", "modes"),
    [
        (7, 7.0, "json key surely possibly name"),
        (7, "7", "key surely possibly name"),
        (7, "007", "possibly name"),
        ("Ann@example.com ", "ann@example.com", "name"),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, "json key surely possibly name"),
        ([7], "[7]", "surely possibly"),
        (1, True, ""),
        (None, "", ""),
    ],
)
def test_the_modes_in_which_two_values_are_the_same(left, right, modes):
    assert [mode for mode in MODES if value_key(left, mode) == value_key(right, mode)] == modes.split()


def test_an_unknown_mode_is_refused():
    with pytest.raises(KeyError):
        value_key(7, "loosely")


VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, 1.5, -0.0, "1", "", "[1]", float("nan"), 2**53 + 1, 2.0**53]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)


@given(VALUES, VALUES)
def test_json_keys_are_equal_exactly_for_the_same_value(left, right):
    assert (value_key(left, "json") == value_key(right, "json")) == same_value(left, right)
