"""The failure that one value can cause."""

from pixveil.errors import BadInput


class BadValue(BadInput):
    """A value cannot be encrypted or decrypted. The message never quotes it.

    `index` is its place in the sequence that was given, from 0, or None.
    """

    def __init__(
        self,
        reason: str,
        hint: str | None = None,
        where: str = "the value",
        index: int | None = None,
    ) -> None:
        super().__init__(f"{where} {reason}", hint)
        self.index = index
        self._reason = reason

    def _at(self, where: str, index: int | None = None) -> "BadValue":
        return BadValue(self._reason, self.hint, where, index)
