"""From an address to its database."""

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._store.address import StoreAddress
from gatekeeper._store.database import Database


def open_database(address: StoreAddress, *, create: bool = True) -> Database:
    """Nothing is connected to until it is used. Without `create`, a store that is not there is an error."""
    if address.kind == "sqlite":
        from gatekeeper._store.sqlite import SqliteDatabase

        return SqliteDatabase(address, create=create)
    try:
        from gatekeeper._store.postgres import PostgresDatabase
    except ImportError:
        hint = "install the extra from the project's folder: pip install '.[postgres]'"
        raise GatekeeperError("a PostgreSQL store needs psycopg 3", hint=hint) from None
    return PostgresDatabase(address, create=create)
