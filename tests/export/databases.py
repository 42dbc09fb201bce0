"""The three engines behind one interface. GRANUM_TEST_POSTGRES holds the connection string of a server for tests."""

import os
import sqlite3
from contextlib import closing, contextmanager

import duckdb
import pandas as pd
import psycopg
import pytest

ENGINES = ["sqlite", "duckdb", "postgresql"]
TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


def quote(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, engine, connection):
        self.engine, self.connection, self.execute = engine, connection, connection.execute

    def load(self, name, X, types=None):
        """Make a table of a frame, with these SQL types for some columns."""
        types = {column: TYPES.get(X[column].dtype.kind, "TEXT") for column in X} | (types or {})
        self.execute(f"CREATE TABLE {quote(name)} ({', '.join(f'{quote(column)} {types[column]}' for column in X)})")
        cells = X.astype({column: "string" for column in X if X[column].dtype.kind == "M"})
        rows = cells.astype(object).where(X.notna(), None).to_numpy().tolist()
        if self.engine == "sqlite":
            self.connection.executemany(f"INSERT INTO {quote(name)} VALUES ({', '.join('?' * X.shape[1])})", rows)
        elif self.engine == "duckdb":
            self.connection.from_df(X).query("frame", f"INSERT INTO {quote(name)} SELECT * FROM frame")
        else:
            with self.connection.cursor().copy(f"COPY {quote(name)} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def frame(self, query):
        cursor = self.execute(query)
        if self.engine == "duckdb":
            return cursor.df()
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


@contextmanager
def connect(engine):
    if engine == "sqlite":
        connection = sqlite3.connect(":memory:")
    elif engine == "duckdb":
        connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    elif server := os.environ.get("GRANUM_TEST_POSTGRES"):
        connection = psycopg.connect(server)
        connection.execute("SET search_path TO pg_temp")
    else:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "needs PostgreSQL: run under .ci/with-postgres"
        )
    with closing(connection):
        yield Database(engine, connection)
