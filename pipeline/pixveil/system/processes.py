"""Child processes that never outlive their parent.

Each is a fresh interpreter, since models do not survive a fork. Unlike `multiprocessing`, this
does not run the parent's main script again.
"""

import os
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from pixveil.redaction import SECRET_VARIABLES
from pixveil.system.threads import exit_process

if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection as _End
else:
    _End = Connection


class Child:
    """Runs `main(pipe, *arguments)`. The arguments go through the pipe, where `ps` cannot look."""

    def __init__(self, main: Callable[..., None], *arguments: object) -> None:
        inherited = {name: os.environ[name] for name in os.environ.keys() - SECRET_VARIABLES}
        self.pipe, theirs = Pipe()
        self._lifeline, their_lifeline = Pipe()
        with theirs, their_lifeline:
            handles = [theirs.fileno(), their_lifeline.fileno()]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, handles)],
                stdin=subprocess.DEVNULL,
                env=inherited | {"PYTHONPATH": os.pathsep.join(sys.path)},
                **_detached_with(handles),
            )
        with suppress(ConnectionError):  # Whoever reads the pipe finds it dead.
            self.pipe.send((main, arguments))

    @property
    def pid(self) -> int:
        return self._process.pid

    def kill(self) -> None:
        """Whoever waits on the pipe then gets an error."""
        self._process.kill()

    def close(self) -> str:
        """Ends the process if it still runs, and says how it ended."""
        with self._process, self.pipe, self._lifeline:
            self.kill()
        status = self._process.returncode
        return (signal.strsignal(-status) or "a signal") if status < 0 else f"status {status}"


def command_line(words: list[str]) -> str:
    """Quoted for a user to paste."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _detached_with(handles: list[int]) -> dict[str, Any]:
    """Options by which a child inherits `handles`, and leaves Ctrl-C for its parent to act on."""
    if sys.platform == "win32":
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        return {
            "startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP,
        }
    return {"pass_fds": handles, "start_new_session": True}


def _serve(pipe: _End, lifeline: _End) -> None:
    threading.Thread(target=_follow_parent, args=[lifeline], daemon=True).start()
    with suppress(EOFError, ConnectionError):  # The parent is gone.
        main, arguments = pipe.recv()
        main(pipe, *arguments)


def _follow_parent(lifeline: _End) -> None:
    """Standard input would not do: on Windows, a waiting read of it hangs the loading of DLLs."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()  # Nothing is ever sent, so this ends when the parent's end closes.
    os._exit(1)


if __name__ == "__main__":
    _serve(_End(int(sys.argv[1])), _End(int(sys.argv[2])))
    exit_process(0)
