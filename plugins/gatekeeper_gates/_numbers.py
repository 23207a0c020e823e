"""What the gates that compare numbers share."""

from gatekeeper.plugin import Answer, Place


def unusable(place: Place) -> Answer:
    """Blocks whatever the gate's action: nobody can say what the tool would make of the value."""
    return Answer("block", "unusable", f"{place.label} is not a usable number", (place.label,))
