"""`--write-accepted`, for each command that has it."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gatekeeper._cli.writing import is_stream, refuse_overwriting, refuse_unwritable, replacing
from gatekeeper._report.escaping import escape

if TYPE_CHECKING:
    from gatekeeper._review.accepted import AcceptedDraft
    from gatekeeper._review.compare.comparing import Comparer


def refuse_as_accepted_file(path: str, inputs: Iterable[str]) -> None:
    refuse_unwritable(path)
    refuse_overwriting(path, inputs)
    if (target := Path(path)).exists() and not is_stream(target):
        from gatekeeper._review.accepted import refuse_other_file

        refuse_other_file(path)


def write_accepted(path: str, draft: "AcceptedDraft", comparer: "Comparer | None") -> None:
    if comparer is not None:
        draft.edits = comparer.keys_to_accept()
    with replacing(path) as file:
        file.writelines(draft.chunks())
    edits = f" Accepted edits: {len(draft.edits):,}." if comparer or draft.edits else ""
    sys.stderr.write(f"Accepted divergences in {escape(path)}: {len(draft):,}.{edits}\n")
