"""A hook's session in a store: the one that `--store` names, or for a policy with a shared budget, one of its own."""

# The hook imports this module, and pathlib is slow to import.
# ruff: noqa: PTH100, PTH110

import os
from contextlib import closing

from gatekeeper._engine.policy import Policy
from gatekeeper._hosts.hook.folders import file_in, private_folder
from gatekeeper._hosts.hook.sqlite_store import SqliteStore, session_path
from gatekeeper._live.database_session import DatabaseSession
from gatekeeper._live.recorder import Recorder, Redact
from gatekeeper._live.stored_session import StoredSessions
from gatekeeper._store.address import StoreAddress, file_address, parse_address
from gatekeeper._store.opening import open_database


def address_for(url: str | None, state: str, policy_path: str, patience: float) -> StoreAddress:
    if url is None:
        return file_address(file_in(private_folder(state, "stores"), ".sqlite", os.path.abspath(policy_path)), patience)
    address = parse_address(url)
    return address._replace(deadline=min(address.deadline, patience))


def session_in_store(
    address: StoreAddress,
    state: str,
    policy_path: str,
    id: str,
    policy: Policy,
    shadow: Policy | None,
    record: Recorder | bool,
    redact: Redact | None,
) -> DatabaseSession:
    """A session that began in a file of its own goes on with that file's state. Its asks are the host's to keep."""
    store = StoredSessions(policy, open_database(address), shadow=shadow, record=record, redact=redact).store(id)
    if os.path.exists(path := session_path(state, policy_path, id)):
        with closing(SqliteStore(path, address.deadline)) as earlier, earlier.atomic(), store.atomic():
            for owner, key, value in earlier.entries() if store.is_new else ():
                store.state(owner)[key] = value
    return DatabaseSession(policy, store, shadow, record, redact)
