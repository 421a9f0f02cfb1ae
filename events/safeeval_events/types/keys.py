"""Names that are made of parts. Each is also the text that is stored for it, so it can key a row."""

from typing import Any, Final, Literal, Self, cast

from pydantic_core import CoreSchema, core_schema

Suite = Literal["anchor", "control", "known", "evolved", "confirmation", "must-pass"]
TRIAL: Final = "trial"
"""In place of a suite, on the sheets of an inquiry."""
InputKind = Literal["folder", "file", "template", "registry", "model", "workers", "config"]


class _Key(str):
    # A plan holds several keys for each question, and a __dict__ would triple their size.
    __slots__ = ()

    def __new__(cls, *parts: object) -> Self:
        return super().__new__(cls, "/".join(map(str, parts)))

    @classmethod
    def _read(cls, stored: str) -> Self:
        return cls(stored)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        # Pydantic refuses a subclass of str that holds a lone surrogate, as a file's name may.
        return core_schema.no_info_wrap_validator_function(
            lambda value, text: value if isinstance(value, cls) else cls._read(text(value)),
            core_schema.str_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(
                str, return_schema=core_schema.str_schema()
            ),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._read, (str(self),)


class StepId(_Key):
    """The place of a step's result within its model and regulation. It is compared, and never taken apart."""

    __slots__ = ()


class RowKey(_Key):
    """The key of a projection's row that several values name together."""

    __slots__ = ()


class Sheet(_Key):
    """The answers to one suite in one run, which is an evaluation, a confirmation or a campaign."""

    __slots__ = ("run", "suite")

    def __init__(self, run: str, suite: Suite | Literal["trial"]) -> None:
        self.run, self.suite = run, suite

    @classmethod
    def _read(cls, stored: str) -> Self:
        run, _, suite = stored.rpartition("/")
        return cls(run, cast(Suite, suite))


class InputName(_Key):
    """An input that can be unusable. `name` says which, where a kind has several."""

    def __new__(cls, kind: InputKind, name: str = "") -> Self:
        return super().__new__(cls, f"{kind}:{name}" if name else kind)

    def __init__(self, kind: InputKind, name: str = "") -> None:
        self.kind = kind

    @classmethod
    def _read(cls, stored: str) -> Self:
        kind, _, name = stored.partition(":")
        return cls(cast(InputKind, kind), name)
