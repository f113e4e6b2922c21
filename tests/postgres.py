"""A throwaway PostgreSQL on loopback. `make postgres` runs one until Ctrl-C, and the tests start their own."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from ports import free_port

# PostgreSQL refuses to run as root.
ACCOUNT = "nobody" if os.geteuid() == 0 else None


def find_programs():
    """On the PATH, as from conda-forge, or where Debian puts them."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __enter__(self):
        self.folder, self.password = Path(tempfile.mkdtemp(prefix="warmstart-postgres-")), secrets.token_hex(8)
        self.port = free_port()
        (self.folder / "password").write_text(self.password)
        if ACCOUNT:
            shutil.chown(self.folder, ACCOUNT)
        self._run("initdb", "-D", "data", "-U", "warmstart", "-E", "UTF8", "-A", "password", "--pwfile=password", "-N")
        self.start()
        return self

    def __exit__(self, *_):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        """Without fsync, which only a crash of the whole machine would need."""
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k '' -F")

    def stop(self):
        """As in a crash."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def pid(self):
        return int((self.folder / "data" / "postmaster.pid").read_text().split()[0])

    def new_database(self, *options):
        name = f"events_{secrets.token_hex(4)}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "warmstart", *options, name)
        return f"postgresql://warmstart:{self.password}@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        environment = os.environ | {"PGPASSWORD": self.password}
        line = [find_programs() / program, *arguments]
        subprocess.run(line, check=True, cwd=self.folder, user=ACCOUNT, env=environment, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    if find_programs() is None:
        raise SystemExit("PostgreSQL is not installed. Run `apt install postgresql`, or put its initdb on the PATH.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Postgres() as server, suppress(KeyboardInterrupt):
        print(f"--store {server.new_database()}\nCtrl-C stops it, and deletes its data.", flush=True)
        signal.pause()
