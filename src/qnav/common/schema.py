"""Reads the files that users write into checked records, and words what is wrong with them."""

import codecs
import difflib
import functools
import json
import re
import tomllib
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from qnav.common.errors import QnavError
from qnav.common.files import json_text, printable, user_path
from qnav.common.shipped import Kind, shipped

MAX_FILE_BYTES = 5_000_000
_MAX_PROBLEMS_SHOWN = 4
_DECIMAL_COMMA = "write decimals with a point, as in 0.5"
_ABSURD = "has brackets nested far too deeply, or a number that is far too long. Is it the right file?"
_BINARY = re.compile(rb"[\x00-\x08]")  # of text, only UTF-16 and UTF-32 have these bytes
_SLIPS = (
    ("[\u2018\u2019\u201c\u201d]", 'use straight quotes, as in "hall"'),
    ("[\u2013\u2014\u2212]", "type the minus sign as a plain hyphen"),
    ("[\u00a0\u202f]", "it has a non-breaking space; type the spaces again"),
    ("^```", "remove this line, which only marks code on a web page"),
    (r"\b(True|False|TRUE|FALSE)\b", "write true and false in small letters"),
    (r"\d ?([cm]?m|deg|rad)\b|\d ?[°%]", "leave out the unit; lengths are in metres, and angles in radians"),
    (r"(?<!\d)\.\d|\d\.(?!\d)", "write a digit on each side of the point, as in 0.5"),
    (r"\d,\d", _DECIMAL_COMMA),
)

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Name = Annotated[str, Field(min_length=1, max_length=200)]


def metres(most: float) -> AfterValidator:
    """Refuse a length above `most`, which is nearly always one in the wrong unit."""
    return _limit(most, "m", "centimetres or millimetres", "metres", (100, 1_000))


def radians(most: float) -> AfterValidator:
    """Refuse an angle above `most`, which is nearly always one in degrees."""
    return _limit(most, "rad", "degrees", "radians", (57.29578,))


def share(most: float) -> AfterValidator:
    """Refuse a fraction above `most`, which is nearly always a percentage."""
    return _limit(most, "of the whole", "a percentage", "a fraction", (100,))


def _limit(most: float, unit: str, mistaken: str, wanted: str, divisors: tuple[float, ...]) -> AfterValidator:
    def check(value: float) -> float:
        if abs(value) > most:
            allowed = [value / divisor for divisor in divisors if abs(value / divisor) <= most]
            advice = (
                f" and looks like {mistaken}; write it in {wanted}, such as {allowed[0]:.3g}"
                if allowed
                else "; give a smaller one"
            )
            raise ValueError(f"{value:g} is over the limit of {most:g} {unit}{advice}")
        return value

    return AfterValidator(check)


class Record(BaseModel):
    """Frozen settings in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def parse(cls, data: Any, source: object) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the misspelling is the cause.
            problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            if problems[0]["type"] == "extra_forbidden":
                problems = [problem for problem in problems if problem["type"] != "missing"]
            lines = [cls._describe(problem) for problem in problems[:_MAX_PROBLEMS_SHOWN]]
            if len(problems) > len(lines):
                lines.append(f"and {len(problems) - len(lines)} more.")
            raise QnavError(f"{source}: " + "\n  ".join(lines)) from None

    @classmethod
    def read_toml(cls, path: Path) -> Self:
        text = read_text(path)
        try:
            data = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise QnavError(f"{path} is not valid TOML: {error}.{_quote_line(text, str(error))}") from None
        except (RecursionError, ValueError):
            raise QnavError(f"{path} {_ABSURD}") from None
        if not data:
            raise QnavError(f"{path} has no settings in it. Was it saved?")
        return cls.parse({"name": printable(path.stem), **data}, path)

    @classmethod
    def _describe(cls, problem: Any) -> str:
        place = problem["loc"]
        where = " ".join(f"#{part + 1}" if isinstance(part, int) else part for part in place)
        match problem["type"]:
            case "extra_forbidden":
                keys = cls._keys_at(place[:-1])
                close = difflib.get_close_matches(place[-1].lower(), keys, 1)
                if close:
                    return f"unknown key '{where}'. Did you mean '{close[0]}'?"
                if len(place) > 1 and place[-1] in cls.model_fields:
                    return f"'{place[-1]}' is under [{place[0]}]. Move it above the first [section]."
                return f"unknown key '{where}'. The keys there are: {', '.join(keys)}."
            case "missing":
                return f"'{where}' is missing. Add it."
            case "too_long" if count := {2: "two", 3: "three"}.get(problem["ctx"]["max_length"]):
                return f"'{where}' takes {count} numbers, not {problem['input']!r:.100}; {_DECIMAL_COMMA}."
            case "model_type" | "dict_type" if not place:
                return "it must hold keys with their values. Is it the right file?"
            case "model_type" | "dict_type" if _is_list_of_sections(problem["input"]):
                return f"there can be only one '{where}'. Write it once, with single brackets: [{place[-1]}]."
            case "model_type" | "dict_type":
                return f"'{where}' takes keys with their values, not {problem['input']!r:.60}."
            case "tuple_type" if isinstance(problem["input"], dict):
                return f"'{where}' is a list. Write each of its sections in double brackets: [[{place[-1]}]]."
            case "tuple_type":
                return f"'{where}' takes a list in square brackets, not {problem['input']!r:.60}."
            case "int_type":
                return f"'{where}' must be a whole number without a point, not {problem['input']!r:.40}."
            case "float_type" if isinstance(problem["input"], str):
                return f"'{where}' must be a number without quotes or a unit, not {problem['input']!r:.40}."
        message = problem["msg"].removeprefix("Value error, ")
        return f"'{where}': {message}." if where else f"{message}."

    @classmethod
    def _keys_at(cls, place: tuple[int | str, ...]) -> list[str]:
        record: Any = cls
        for part in place:
            record = get_args(record)[0] if isinstance(part, int) else record.model_fields[part].annotation
            if isinstance(record, UnionType):  # an optional section
                record = get_args(record)[0]
        return list(record.model_fields)


def _is_list_of_sections(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def small_file(path: Path, most_bytes: int = MAX_FILE_BYTES) -> Path:
    """The same path, unless the file is too large to be the right one."""
    if path.stat().st_size > most_bytes:
        raise QnavError(f"{path} is over the limit of {most_bytes // 10**6} MB. Is it the right file?")
    return path


def read_text(path: Path) -> str:
    """A user's UTF-8 file, with or without a byte order mark."""
    data = small_file(path).read_bytes()
    if _BINARY.search(data) and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise QnavError(f"{path} is a binary file, such as a picture or a table, and not text. Give another.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise QnavError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None


def read_json(path: Path) -> Any:
    """A user's JSON file. An error quotes the line at fault."""
    text = read_text(path)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise QnavError(f"{path} is not valid JSON: {error}.{_quote_line(text, str(error))}") from None
    except (RecursionError, ValueError):
        raise QnavError(f"{path} {_ABSURD}") from None


def _quote_line(text: str, error: str) -> str:
    """The line that a parser complains of, with the likely slip."""
    number = re.search(r"line (\d+)", error)
    lines = text.rstrip().split("\n")
    line = lines[min(int(number[1]), len(lines)) - 1 if number else -1].strip(" \t")[:100]
    hint = next((hint for pattern, hint in _SLIPS if re.search(pattern, line)), "correct that line")
    return f"\n  {line!r}: {hint}." if line else ""


class NamedRecord(Record):
    """An arena or a robot, whose name may be that of a shipped one."""

    kind: ClassVar[Kind]

    name: Name

    def same_but_for_name(self, other: "NamedRecord") -> bool:
        return self.model_dump(exclude={"name"}) == other.model_dump(exclude={"name"})

    @property
    def label(self) -> str:
        """The name to show in results. A shipped name is marked unless this is the shipped thing."""
        name = printable(self.name)
        original = _shipped_original(type(self), name.strip().casefold())
        return f"modified {name}" if original and not self.same_but_for_name(original) else name


@functools.lru_cache(maxsize=64)
def _shipped_original(record: type[NamedRecord], name: str) -> NamedRecord | None:
    path = shipped(record.kind).get(name)
    return record.read_toml(path) if path else None


class JsonRecord(Record):
    """A record that is kept as a JSON file. `made_by` is the command that writes it."""

    made_by: ClassVar[str]

    @classmethod
    def load(cls, path: str | Path) -> Self:
        path, remedy = user_path(path), f"`{cls.made_by}` makes the file that is needed."
        if not path.is_file():
            raise QnavError(f"'{path}' {'is a folder' if path.is_dir() else 'does not exist'}. {remedy}")
        try:
            return cls.parse(read_json(path), path)
        except QnavError as error:
            raise QnavError(f"{error} {remedy}") from None

    def write(self, path: Path) -> None:
        """Give it a path from `OutputFolder`, which makes the write atomic."""
        path.write_text(json_text(self.model_dump(exclude_none=True)), encoding="utf-8")
