"""Who runs this process."""

import os
import sys

if sys.platform != "win32":
    import pwd


def account_name() -> str:
    """It comes from the system, since anybody can set `USER`."""
    if sys.platform == "win32":
        return os.getlogin()
    else:  # noqa: RET505 (mypy skips only a branch)
        try:
            return pwd.getpwuid(os.getuid()).pw_name
        except KeyError:  # A container may run under a number that has no name.
            return str(os.getuid())
