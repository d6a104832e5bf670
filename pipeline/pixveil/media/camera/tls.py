"""How a TLS server's certificate is checked. FFmpeg 9 does so by default, and 8 does not."""

import errno
import ssl
from dataclasses import dataclass
from pathlib import Path

import av

from pixveil.errors import BadInput

SCHEMES = ("rtsps", "https")


@dataclass(frozen=True)
class Trust:
    """The server's certificate must be in `ca_file`, or be signed by one that is."""

    ca_file: Path  # PEM
    name: str | None = None  # that the certificate bears, if not the address's host

    def __post_init__(self) -> None:
        # FFmpeg would only log a file that it cannot use, and then fail on each connection.
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(self.ca_file)
        except ssl.SSLError:
            raise BadInput(
                f"{self.ca_file} holds no certificate in PEM form",
                "convert a binary one with: openssl x509 -inform der -in FILE -out FILE.pem",
            ) from None
        except OSError as error:
            raise BadInput(f"cannot read {self.ca_file}: {error.strerror}") from None


def reason(error: av.FFmpegError, trust: Trust | None) -> str:
    """Without the address. FFmpeg reports a refused certificate as a plain I/O error."""
    if trust and error.errno == errno.EIO:
        name = trust.name or "its host"
        return f"TLS failed: it needs a current certificate for {name}, trusted by {trust.ca_file}"
    return error.strerror or "the connection failed"


def options(trust: Trust | None) -> dict[str, str]:
    """FFmpeg's. With no `trust`, any certificate is accepted."""
    if trust is None:
        return {"tls_verify": "0"}
    strict = {"tls_verify": "1", "ca_file": str(trust.ca_file)}
    return strict | {"verifyhost": trust.name} if trust.name else strict
