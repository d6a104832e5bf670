"""The column type for applications."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql import operators

from pixveil.errors import UsageError
from pixveil.fields._cipher import FieldCipher
from pixveil.fields._errors import BadValue

_MEANINGFUL = {
    operators.eq,
    operators.ne,
    operators.in_op,
    operators.not_in_op,
    operators.is_,
    operators.is_not,
    operators.is_distinct_from,
    operators.is_not_distinct_from,
    operators.distinct_op,
    operators.asc_op,
    operators.desc_op,
    operators.collate,
}


class _Unwrapped(BadValue, sa.exc.DontWrapMixin):
    """SQLAlchemy's own error would list the statement's parameters, which are plaintext."""


class Encrypted(sa.TypeDecorator[Any]):
    """A text or integer column that the database sees only encrypted.

    `Encrypted(String(16), cipher)` has the schema of `String(16)`. Equality and IN work.
    """

    impl: Any = sa.String
    cache_ok = True

    class Comparator(sa.TypeDecorator.Comparator[Any]):
        def operate(self, op: Any, *other: Any, **kwargs: Any) -> Any:
            if op not in _MEANINGFUL:
                raise UsageError("an encrypted column can be compared for equality only")
            return super().operate(op, *other, **kwargs)

        def reverse_operate(self, op: Any, other: Any, **kwargs: Any) -> Any:
            raise UsageError("an encrypted column can be compared for equality only")

    comparator_factory = Comparator

    def __init__(
        self, stored: sa.types.TypeEngine[Any] | type[sa.types.TypeEngine[Any]], cipher: FieldCipher
    ) -> None:
        stored = sa.types.to_instance(stored)
        if not isinstance(stored, sa.String | sa.Integer) or isinstance(stored, sa.Enum):
            raise UsageError("Encrypted wraps a string or an integer type")
        # The statement cache tells types apart by the attributes named after these arguments.
        self.impl = self.stored = stored
        self.cipher = cipher

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        # Text and integers are encrypted differently, so the database must not convert them.
        expected = int if isinstance(self.stored, sa.Integer) else str
        if value is not None and not isinstance(value, expected):
            raise _Unwrapped(f"is of type {type(value).__name__}, not {expected.__name__}")
        try:
            return self.cipher.encrypt(value)
        except BadValue as error:
            raise _Unwrapped(error._reason, error.hint) from None

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return self.cipher.decrypt(value)
