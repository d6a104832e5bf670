"""Every failure that pixveil reports, each with the exit status it has on the command line."""

from pixveil.redaction import redact


class PixveilError(Exception):
    """A failure with a one-line cause and, where there is one, the next step to take."""

    exit_status = 1

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(redact(message))
        self.hint = hint and redact(hint)


class UsageError(PixveilError, ValueError):
    """The arguments cannot work, whatever the files hold."""

    exit_status = 2


class BadKey(UsageError):
    """A key is malformed or has the wrong length."""


class BadInput(PixveilError, ValueError):
    """An input file is missing, unreadable, or not what it has to be."""


class NotProtected(BadInput):
    """The file holds nothing that pixveil wrote."""


class Unsupported(BadInput):
    """The file needs a later release of pixveil."""


class LimitExceeded(BadInput):
    """The input is past one of the stated limits."""


class OutputError(PixveilError, OSError):
    """The output could not be written."""


class OutputExists(OutputError, FileExistsError):
    """Something already has the output's name."""


class ModelError(PixveilError, RuntimeError):
    """The detector is missing, unusable, or failed its self-test."""


class BackendUnavailable(PixveilError, RuntimeError):
    """The cipher backend or device that was asked for does not exist on this machine."""


class WrongKey(PixveilError):
    """The file is intact, and none of the given identities opens it."""

    exit_status = 3


class DamagedFile(PixveilError):
    """A protected file was altered."""

    exit_status = 4


class TruncatedFile(DamagedFile):
    """A protected file was cut short."""


class BadSignature(DamagedFile):
    """A signature is wrong, or the file is not signed by a key that was asked for."""


class PeopleShow(PixveilError):
    """An audit found somebody in the public picture."""

    exit_status = 5
