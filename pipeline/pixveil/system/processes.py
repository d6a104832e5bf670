"""Child processes that never outlive their parent.

Each is a fresh interpreter, since models do not survive a fork. Unlike `multiprocessing`, this
does not run the parent's main script again.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from pixveil.redaction import SECRET_VARIABLES


class Child:
    """Runs `main(pipe, *arguments)`. The arguments go through the pipe, where `ps` cannot look."""

    def __init__(self, main: Callable[..., None], *arguments: object) -> None:
        inherited = {name: os.environ[name] for name in os.environ.keys() - SECRET_VARIABLES}
        self.pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=inherited | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the parent to act on.
            )
        with suppress(ConnectionError):  # Whoever reads the pipe finds it dead.
            self.pipe.send((main, arguments))

    def kill(self) -> None:
        """Whoever waits on the pipe then gets an error."""
        self._process.kill()

    def close(self) -> str:
        """Ends the process if it still runs, and says how it ended."""
        with self._process, self.pipe:
            self.kill()
        status = self._process.returncode
        return (signal.strsignal(-status) or "a signal") if status < 0 else f"status {status}"


def _serve(pipe: Connection) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):  # The parent is gone.
        main, arguments = pipe.recv()
        main(pipe, *arguments)


def _follow_parent() -> None:
    os.read(0, 1)  # Nothing is ever sent, so this returns when the parent's end closes.
    os._exit(1)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
