"""Real databases behind one interface: store an Arrow table, and run a query."""

import contextlib
import datetime as dt
import decimal
import itertools
import os
import pwd
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallybayes import TallybayesWarning
from tests.export.agreement import TOLERANCE
from tests.support import program, unavailable

_NUMBERS = itertools.count()


def quote(name):
    return '"' + name.replace('"', '""') + '"'


class Engine:
    """Subclasses give `dialect`, `store(name, table)` and a `connection`."""

    quote = staticmethod(quote)

    def storable(self, table):
        """The rows that this database can hold."""
        return table

    def run(self, query):
        cursor = self.connection.execute(query)
        if cursor.description is None:
            return [], []
        return [column[0] for column in cursor.description], cursor.fetchall()

    def score(self, model, table, **options):
        name = f"rows{next(_NUMBERS)}"
        self.store(name, table)
        return self.run(model.to_sql(name, self.dialect, **options))

    def check(self, model, table, stored=None):
        """Demand what Python gives, row by row. `stored` is the table in other types."""
        table = self.storable(table)
        _, rows = self.score(model, table if stored is None else stored)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TallybayesWarning)
            probabilities, predictions = model.predict_proba(table), model.predict(table)
        assert all(type(p) is float for p in rows[0][1:])
        np.testing.assert_allclose([row[1:] for row in rows], probabilities, rtol=0, atol=TOLERANCE)
        assert [row[0] for row in rows] == predictions.tolist()


class SQLite(Engine):
    dialect = "sqlite"

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def store(self, name, table):
        columns, marks = map(quote, table.column_names), "?" * table.num_columns
        self.connection.execute(f"CREATE TABLE {quote(name)} ({', '.join(columns)})")
        rows = zip(*(map(self._plain, column.to_pylist()) for column in table), strict=True)
        self.connection.executemany(f"INSERT INTO {quote(name)} VALUES ({', '.join(marks)})", rows)

    @staticmethod
    def _plain(cell):
        if isinstance(cell, dt.timedelta):
            return cell.total_seconds()
        if isinstance(cell, decimal.Decimal):
            return float(cell)
        return str(cell) if isinstance(cell, dt.date | dt.time) else cell


class DuckDB(Engine):
    dialect = "duckdb"

    def __init__(self):
        import duckdb

        config = {"threads": 1, "autoinstall_known_extensions": False}
        self.connection = duckdb.connect(config=config)
        self.connection.execute("SET TimeZone = 'America/New_York'")

    def store(self, name, table):
        self.connection.register("arriving", table)
        self.connection.execute(f"CREATE TABLE {quote(name)} AS FROM arriving")


class Postgres(Engine):
    dialect = "postgres"

    def __init__(self, connection):
        self.connection = connection
        connection.execute("SET TimeZone = 'America/New_York'")

    def store(self, name, table):
        columns = ", ".join(f"{quote(f.name)} {self._type(f.type)}" for f in table.schema)
        # Without FREEZE, short rows go back to fill earlier pages, and so lose their order.
        load = f"COPY {quote(name)} FROM STDIN (FREEZE)"
        with self.connection.transaction():
            self.connection.execute(f"CREATE TABLE {quote(name)} ({columns})")
            with self.connection.cursor().copy(load) as copy:
                for row in zip(*(column.to_pylist() for column in table), strict=True):
                    copy.write_row(row)

    @staticmethod
    def _type(arrow):
        if pa.types.is_timestamp(arrow):
            return "timestamptz" if arrow.tz else "timestamp"
        if pa.types.is_decimal(arrow):
            return f"numeric({arrow.precision}, {arrow.scale})"
        return {
            pa.bool_(): "boolean",
            pa.date32(): "date",
            pa.duration("us"): "interval",
            pa.float32(): "real",
            pa.float64(): "double precision",
            pa.int64(): "bigint",
            pa.string(): "text",
            pa.time64("us"): "time",
        }[arrow]


class MySQL(Engine):
    dialect = "mysql"

    def __init__(self, connection):
        self.connection = connection

    @staticmethod
    def quote(name):
        return "`" + name.replace("`", "``") + "`"

    def run(self, query):
        with self.connection.cursor() as cursor:
            cursor.execute(query)
            return [column[0] for column in cursor.description or ()], list(cursor.fetchall())

    def storable(self, table):
        """MySQL has no infinity."""
        for name in table.column_names:
            if pa.types.is_floating(table[name].type):
                table = table.filter(pc.invert(pc.is_inf(table[name]).fill_null(False)))
        return table

    def store(self, name, table):
        columns = ", ".join(f"{self.quote(f.name)} {self._type(f.type)}" for f in table.schema)
        self.run(f"CREATE TABLE {self.quote(name)} ({columns})")
        rows = zip(*(map(self._literal, column.to_pylist()) for column in table), strict=True)
        values = ", ".join(f"({', '.join(row)})" for row in rows)
        self.run("SET time_zone = '+00:00'")
        self.run(f"INSERT INTO {self.quote(name)} VALUES {values}")
        self.run("SET time_zone = SYSTEM")

    def _literal(self, cell):
        if isinstance(cell, dt.datetime) and cell.tzinfo:
            cell = cell.astimezone(dt.UTC).replace(tzinfo=None)
        if isinstance(cell, dt.timedelta):
            return f"SEC_TO_TIME({cell.total_seconds():.6f})"
        return "NULL" if cell != cell else self.connection.escape(cell)

    @staticmethod
    def _type(arrow):
        if pa.types.is_timestamp(arrow):
            return "TIMESTAMP(6)" if arrow.tz else "DATETIME(6)"
        if pa.types.is_decimal(arrow):
            return f"DECIMAL({arrow.precision}, {arrow.scale})"
        return {
            pa.bool_(): "BIT(1)",
            pa.date32(): "DATE",
            pa.duration("us"): "TIME(6)",
            pa.float32(): "FLOAT",
            pa.float64(): "DOUBLE",
            pa.int64(): "BIGINT",
            pa.string(): "TEXT",
            pa.time64("us"): "TIME(6)",
        }[arrow]


@contextlib.contextmanager
def mysql_server():
    """Start a server of our own on a private socket, connect to it, and stop it afterwards."""
    import pymysql

    mysqld = program("mysqld")
    with tempfile.TemporaryDirectory() as folder:
        command = [mysqld, "--no-defaults", f"--datadir={folder}/data", "--skip-log-bin"]
        command += ["--innodb-flush-method=nosync", "--innodb-doublewrite=OFF"]
        if os.geteuid() == 0:
            command.append("--user=root")
        subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
        address, log = f"{folder}/socket", Path(folder, "log")
        command += ["--skip-networking", "--mysqlx=OFF", f"--socket={address}"]
        # New York's rules, written out so that no table of zones is needed.
        environment = os.environ | {"TZ": "EST5EDT,M3.2.0,M11.1.0"}
        with (
            log.open("wb") as output,
            subprocess.Popen(command, stderr=output, env=environment) as server,
        ):
            try:
                while b"ready for connections" not in log.read_bytes():
                    assert server.poll() is None, log.read_text("utf-8")
                    time.sleep(0.05)
                with pymysql.connect(unix_socket=address, user="root", autocommit=True) as opened:
                    engine = MySQL(opened)
                    engine.run("CREATE DATABASE main CHARACTER SET utf8mb4")
                    engine.run("USE main")
                    yield engine
            finally:
                server.kill()  # Its data is thrown away, so a clean shutdown would be wasted.


def _postgres_programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    return Path(found[-1] or unavailable("needs a PostgreSQL server's programs")).resolve().parent


@contextlib.contextmanager
def postgres_server():
    """Start a server of our own on loopback, connect to it, and stop it afterwards."""
    import psycopg

    programs = _postgres_programs()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            user = pwd.getpwnam("nobody")
            os.chown(folder, user.pw_uid, user.pw_gid)
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        password, secret = os.urandom(16).hex(), Path(folder, "password")
        secret.write_text(password, "utf-8")
        secret.chmod(0o644)  # The folder is private.
        create = ["-D", "data", "-U", "tester", "-A", "scram-sha-256", "--pwfile", secret]
        create += ["-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([programs / "initdb", *create], check=True, capture_output=True, **options)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        serve = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        log = Path(folder, "log")
        with (
            log.open("wb") as output,
            subprocess.Popen([programs / "postgres", *serve], stderr=output, **options) as server,
        ):
            try:
                while b"ready to accept" not in log.read_bytes():
                    assert server.poll() is None, log.read_text("utf-8")
                    time.sleep(0.05)
                with psycopg.connect(
                    host="127.0.0.1",
                    port=port,
                    user="tester",
                    password=password,
                    dbname="postgres",
                    autocommit=True,
                ) as connection:
                    yield Postgres(connection)
            finally:
                server.send_signal(signal.SIGINT)
