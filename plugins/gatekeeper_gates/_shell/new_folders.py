"""A session's memory of the folders that are proved new, and hold nothing that was made elsewhere."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from gatekeeper.plugin import NOT_RECORDED, Outcome, PastCall, State, ToolCall, arguments_of
from gatekeeper_gates._shell.folder_look_ups import absences, clock_in, contents_of, was_present
from gatekeeper_gates._shell.folder_work import ANYWHERE, FolderWork, Intrusion, Removal
from gatekeeper_gates._shell.programs import sort_arguments

_MOST_FOLDERS = 64
_MOST_RUNNING = 8
_MOST_MOVES = 32
_EARLIER, _BACKGROUND = "earlier", "background"
# Some hosts and logs call every command a success.
_NOT_DONE = ("mkdir:", "mktemp:", "exists", "running")


class NewFolder(TypedDict):
    tool: str
    """Another tool may work on another machine."""
    awaits: int | None
    """The call that is to make it, until that has an outcome."""
    since: int | None
    real: str | None
    """These two come from a live look-up."""
    by_result: bool
    """The call's success proves it new, without a look-up."""
    outlives_failure: bool
    is_exposed: bool
    """Code that the gate cannot see has run since."""


def note_commands(past: PastCall, works: Sequence[FolderWork], state: State) -> None:
    call = past.call
    folders: dict[str, NewFolder] = state.get("folders", {})
    intrusion = works[0].intrusion()
    for other in (work.intrusion() for work in works[1:]):
        intrusion = Intrusion(intrusion.moved + other.moved, intrusion.is_unseen or other.is_unseen)
    if not (folders or intrusion.moved or intrusion.is_unseen or any(works[0].made())):
        return
    in_background = call.tool == "Monitor" or any(
        value and "background" in str(key) for key, value in arguments_of(call, masked_ok=True).items()
    )
    if folders:
        # What a tool of another name runs may not be a command at all.
        folders = _exposed(folders, (place for place, each in folders.items() if each["tool"] != call.tool))
    if len(works) == 1 and past.certain and (made := _candidates(past, works[0], in_background)):
        folders = dict(list((folders | _after_running(made, state)).items())[-_MOST_FOLDERS:])
    if folders:
        gone = [place for work in works for place in work.emptied()]
        folders = {place: each for place, each in folders.items() if not any(_is_in(place, top) for top in gone)}
    _keep(state, "folders", _after(folders, intrusion))
    if intrusion.moved or intrusion.is_unseen:
        lasts = in_background or any(work.may_outlast_its_call for work in works)
        _start(_BACKGROUND if lasts else str(past.number), intrusion, state)


def note_other_call(past: PastCall, state: State) -> None:
    """The call may do anything, and most likely to a folder that it names."""
    if folders := state.get("folders"):
        text = str(arguments_of(past.call)).casefold()
        kept = {place: each for place, each in folders.items() if place.rpartition("/")[2].casefold() not in text}
        _keep(state, "folders", _exposed(kept, kept))
    _start(str(past.number), Intrusion([], True), state)


def note_end(past: PastCall, outcome: Outcome | None, state: State) -> None:
    """With no `outcome`, the call was denied."""
    if str(past.number) in (running := state.get("running", {})):
        _keep(state, "running", {key: each for key, each in running.items() if key != str(past.number)})
    folders: dict[str, NewFolder] = {}
    for place, folder in state.get("folders", {}).items():
        if folder["awaits"] != past.number:
            folders[place] = folder
        elif outcome is not None:
            by_result = folder["by_result"] and _is_clear_success(outcome)
            has_run = outcome.status == "executed" or folder["outlives_failure"]
            if by_result or (folder["since"] is not None and has_run):
                folders[place] = {**folder, "awaits": None, "by_result": by_result}  # type: ignore[typeddict-item]
    _keep(state, "folders", folders)


def note_temporary_folder(past: PastCall, work: FolderWork, outcome: Outcome, state: State) -> None:
    """For a line that is only `mktemp -d`, which prints what it made."""
    position = len(work.line.runs) - 1
    run = work.line.runs[position]
    if run.program != "mktemp" or any(each.needs_allowing for each in work.line.runs[:position]):
        return
    flags = sort_arguments("mktemp", run.words[1:]).flags
    is_real = not flags.isdisjoint(("-d", "--directory")) and flags <= {"-d", "--directory", "-p", "-t", "--tmpdir"}
    if not (is_real and past.certain and work.fails_unless_new(position) and _is_clear_success(outcome)):
        return
    printed = outcome.result.get("stdout") if isinstance(outcome.result, dict) else outcome.result
    if isinstance(printed, str) and len(printed.split()) == 1 and (place := work.place_from_base(printed.strip())):
        folder = _new(past.call, None, clock_in(past.call.resolved or {}), None, by_result=True)
        # Nothing could name it before this result, so only what is still running matters.
        folders = state.get("folders", {}) | _after_running({place: folder}, state)
        _keep(state, "folders", dict(list(folders.items())[-_MOST_FOLDERS:]))


def note_new_request(state: State) -> None:
    """A call that has had no outcome by now never will. Only work in the background goes on."""
    _keep(state, "running", {key: each for key, each in state.get("running", {}).items() if key == _BACKGROUND})


def forget_folders(state: State) -> None:
    _keep(state, "folders", {})


def spared_paths(call: ToolCall, work: FolderWork, state: State) -> set[str]:
    """The paths of which every removal in the line takes only what is new."""
    if any(is_unseen and key != _BACKGROUND for key, (_, is_unseen) in state.get("running", {}).items()):
        return set()  # It could move something after the look-up.
    removals = list(work.removals())
    if len(removals) > _MOST_FOLDERS:
        return set()
    kept = {each.path for each in removals if not _takes_only_new(call, work, each, state)}
    return {each.path for each in removals} - kept


def _takes_only_new(call: ToolCall, work: FolderWork, removal: Removal, state: State) -> bool:
    place, resolved = removal.place, call.resolved or {}
    if place is None:
        return False
    known = {top: each for top, each in state.get("folders", {}).items() if _is_in(place, top)}
    made_here = {top: _new(call, None, *absence) for top, absence in absences(resolved).items() if _is_in(place, top)}
    if not (known or made_here) or (ahead := work.intrusion(removal.position)).is_unseen:
        return False
    if _after(_after_running(made_here, state), ahead):
        return True
    contents = contents_of(resolved, place)
    for top, folder in _after(known, ahead).items():
        if folder["awaits"] is not None or folder["tool"] != call.tool:
            continue
        if contents is None:
            if folder["by_result"] and not folder["is_exposed"]:
                return True
        elif folder["since"] is not None and contents.earliest >= folder["since"]:
            is_same = contents.real.endswith((folder["real"] or top[top.rindex("/") :]) + place[len(top) :])
            if is_same and not (folder["is_exposed"] and contents.is_suspect):
                return True
    return False


def _new(
    call: ToolCall, awaits: int | None, since: int | None, real: str | None, *, by_result: bool = False
) -> NewFolder:
    return NewFolder(
        tool=call.tool, awaits=awaits, since=since, real=real, by_result=by_result, outlives_failure=False,
        is_exposed=False,
    )  # fmt: skip


def _candidates(past: PastCall, work: FolderWork, in_background: bool) -> dict[str, NewFolder]:
    made = list(work.made())[:_MOST_FOLDERS]
    if not made:
        return {}
    resolved = past.call.resolved or {}
    found = {place: _new(past.call, past.number, *absence) for place, absence in absences(resolved).items()}
    sure = {position for position in {at for _, at in made} if not in_background and work.fails_unless_new(position)}
    for place, position in made:
        if position in sure and not was_present(resolved, place):
            found.setdefault(place, _new(past.call, past.number, None, None))["by_result"] = True
        # A line that starts by making a folder, and goes on to fail, has still made it.
        for top in found if position == 0 and len(work.line.runs) > 1 else ():
            found[top]["outlives_failure"] |= _is_in(place, top)
    return found


def _is_clear_success(outcome: Outcome) -> bool:
    if outcome.status != "executed" or outcome.result is NOT_RECORDED or outcome.masked or outcome.withheld:
        return False
    return not any(map(str(outcome.result).lower().__contains__, _NOT_DONE))


def _after(folders: dict[str, NewFolder], intrusion: Intrusion) -> dict[str, NewFolder]:
    for path in {path.casefold() for path in intrusion.moved} if folders else ():
        folders = {
            place: each
            for place, each in folders.items()
            if not (_is_in(path, place.casefold()) or _is_in(place.casefold(), path))
        }
    return _exposed(folders, folders) if intrusion.is_unseen else folders


def _after_running(folders: dict[str, NewFolder], state: State) -> dict[str, NewFolder]:
    for intrusion in state.get("running", {}).values():
        folders = _after(folders, Intrusion(*intrusion))
    return folders


def _exposed(folders: dict[str, NewFolder], places: Iterable[str]) -> dict[str, NewFolder]:
    changed = [place for place in places if not folders[place]["is_exposed"]]
    return folders | {place: {**folders[place], "is_exposed": True} for place in changed} if changed else folders


def _start(key: str, intrusion: Intrusion, state: State) -> None:
    """Until a call ends, it can also reach the folders that are made after it."""
    running = state.get("running", {})
    key = key if key == _BACKGROUND or len(running) < _MOST_RUNNING else _EARLIER
    moved, is_unseen = running.get(key, ([], False))
    moved = sorted({*moved, *intrusion.moved})
    entry = [moved if len(moved) <= _MOST_MOVES else [ANYWHERE], is_unseen or intrusion.is_unseen]
    if entry != running.get(key):
        state["running"] = running | {key: entry}


def _keep(state: State, key: str, value: Mapping[str, Any]) -> None:
    if value != state.get(key, {}):
        state[key] = value


def _is_in(place: str, folder: str) -> bool:
    return folder in (place, ANYWHERE) or place.startswith(folder + "/")
