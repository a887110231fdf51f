"""The corpus folder: one SQLite file, untouched originals named by hash, and a disposable cache."""

import errno
import json
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import filelock

from isharah.core.errors import InputError
from isharah.core.files import StrPath, atomic
from isharah.core.text import clean
from isharah.studio.corpus.errors import DiskFullError, MissingError

Row = dict[str, Any]

DATABASE = "corpus.db"
PORT, BATCH_SIZE, UPLOAD_LIMIT = 8000, 50, 4000  # the limit is in megabytes
PAGE = 50  # rows of a list
_HERE = Path(__file__).parent
_MIGRATIONS = sorted((_HERE / "schema").glob("*.sql"), key=lambda path: int(path.stem))


class Corpus:
    """A corpus folder, opened. Threads may share it, and other processes may have it open too."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        if not (self.path / DATABASE).is_file():
            raise InputError(f"{self.path} is not a corpus folder. Make one with `isharah corpus init`.")
        self._local = threading.local()
        self._turn = threading.RLock()  # threads queue here, where SQLite would have them sleep and try again
        try:
            with naming_a_full_disk():
                _migrate(self._db, self.path)
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path / DATABASE} can't be opened: {error}.") from None

    @classmethod
    def create(
        cls, path: StrPath, *, name: str | None = None, language: str | None = None, batch_size: int = BATCH_SIZE
    ) -> "Corpus":
        """Make an empty corpus, which only its owner's account can read. No corpus is ever replaced."""
        path = Path(path)
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path} already exists and is not empty. Choose another name.")
        if not 1 <= batch_size <= 200:
            raise InputError(f"A batch has from 1 to 200 sentences, not {batch_size}.")
        path.mkdir(parents=True, exist_ok=True)
        path.chmod(0o700)
        texts = {file.stem: file.read_text("utf-8").strip() for file in sorted((_HERE / "terms").glob("*.txt"))}
        title, url = clean(name or path.resolve().name), f"http://127.0.0.1:{PORT}"
        with atomic(path / DATABASE) as draft, closing(sqlite3.connect(draft, isolation_level=None)) as db:
            _migrate(db, path)
            settings = (secrets.token_hex(6), title, language, batch_size, UPLOAD_LIMIT, url)
            columns = "key, name, language, batch_size, upload_limit, local_url"
            db.execute(f"INSERT INTO settings ({columns}) VALUES (?, ?, ?, ?, ?, ?)", settings)
            db.execute("INSERT INTO terms (texts) VALUES (?)", [json.dumps(texts)])
        return cls(path)

    @property
    def settings(self) -> Row:
        return self.rows("SELECT *, coalesce(public_url, local_url) AS url FROM settings")[0]

    def configure(self, **settings: object) -> None:
        """Change the settings that aren't None."""
        self.update("settings", 1, **{name: value for name, value in settings.items() if value is not None})

    def original(self, digest: str) -> Path:
        return self.path / "originals" / digest

    def partial(self, upload: int) -> Path:
        return self.path / "uploads" / f"{upload}.part"

    def cache(self, recording: int) -> Path:
        return self.path / "cache" / "recordings" / str(recording)

    def model_folder(self, model: int) -> Path:
        return self.path / "cache" / "models" / str(model)

    def rows(self, sql: str, *values: object) -> list[Row]:
        cursor = self._db.execute(sql, values)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def row(self, sql: str, *values: object) -> Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self._db.execute(sql, values)]

    def value(self, sql: str, *values: object) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def get(self, table: str, row_id: int) -> Row:
        if not 0 < row_id < 2**63 or (row := self.row(f"SELECT * FROM {table} WHERE id = ?", row_id)) is None:
            raise MissingError("There is no number {number}, or it has been deleted.", number=row_id)
        return row

    def has(self, table: str, row_id: int) -> bool:
        return bool(self.value(f"SELECT 1 FROM {table} WHERE id = ?", row_id))

    def run(self, sql: str, *values: object) -> int:
        """Returns the id of the row inserted, if any. Table and column names never come from users."""
        with self.writing():
            return self._db.execute(sql, values).lastrowid or 0

    def insert(self, table: str, **values: object) -> int:
        marks = ", ".join("?" * len(values))
        return self.run(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})", *values.values())

    def update(self, table: str, row_id: int, **values: object) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        self.run(f"UPDATE {table} SET {columns} WHERE rowid = ?", *values.values(), row_id)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction, which is on the disk when the block ends. An inner block joins the outer one."""
        db = self._db
        if db.in_transaction:
            yield
            return
        with self._turn, naming_a_full_disk():
            db.execute("BEGIN IMMEDIATE")
            try:
                yield
                db.commit()
            finally:
                db.rollback()

    def lock_file(self, job: str) -> Path:
        return self.path / "cache" / "locks" / job

    @contextmanager
    def alone(self, job: str) -> Iterator[bool]:
        """Whether no other process is at this job. The system frees the lock of one that is killed."""
        lock = filelock.FileLock(self.lock_file(job))
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()

    def forget_deleted(self) -> None:
        """Empty the write-ahead log, which still holds the old content of deleted rows."""
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def snapshot(self, path: Path) -> None:
        """Copy the database as it is at one moment, whoever is writing."""
        with naming_a_full_disk(), atomic(path) as draft:
            self._db.execute("VACUUM INTO ?", [str(draft)])

    def close(self) -> None:
        """Close this thread's connection. The next query opens another."""
        self._db.close()
        del self._local.db

    @property
    def _db(self) -> sqlite3.Connection:
        if not hasattr(self._local, "db"):
            db = sqlite3.connect(self.path / DATABASE, timeout=60, isolation_level=None)
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
                db.execute(f"PRAGMA {pragma}")
            self._local.db = db
        connection: sqlite3.Connection = self._local.db
        return connection


@contextmanager
def naming_a_full_disk() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        no_space = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        # Even opening a corpus takes room, for the index of the write-ahead log.
        if no_space or getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE):
            raise DiskFullError from None
        raise


def _migrate(db: sqlite3.Connection, folder: Path) -> None:
    while (version := _format(db)) < len(_MIGRATIONS):
        script = _MIGRATIONS[version].read_text("utf-8")
        try:
            db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {version + 1}; COMMIT;")
        except sqlite3.OperationalError:
            db.rollback()
            if _format(db) == version:  # or else another process has just done it
                raise
    if version > len(_MIGRATIONS):
        raise InputError(f"{folder} has format {version}, from a newer isharah. Upgrade to open it.")


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
