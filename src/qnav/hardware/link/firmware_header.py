"""Prints the firmware's protocol.h."""

from qnav.hardware.link import messages


def _c_type(number: int) -> str:
    if number < 0:
        return "int8_t"
    return "uint8_t" if number <= 0xFF else "uint16_t" if number <= 0xFFFF else "uint32_t"


def header_text() -> str:
    """The constants and messages as C++."""
    lines = [
        "// Written by `make firmware` from src/qnav/hardware/link/messages.py: edit that, not this.",
        "#pragma once",
        "#include <stdint.h>",
        "",
    ]
    for name, value in vars(messages).items():
        if name.isupper() and isinstance(value, int):
            lines.append(f"constexpr {_c_type(value)} {name} = {value};")
    outcomes = ", ".join(f"{outcome.name} = {outcome.value}" for outcome in messages.Outcome)
    lines += ["", f"enum Outcome : uint8_t {{ {outcomes} }};"]
    for form, kind in messages.KINDS.items():
        lines += [
            "",
            f"struct __attribute__((packed)) {form.__name__} {{",
            f"  static constexpr uint8_t KIND = {kind:#04x};",
            "  uint8_t kind;",
            "  uint8_t sequence;",
            *(f"  {field.__metadata__[1]} {name};" for name, field in form.__annotations__.items()),
            "};",
        ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(header_text(), end="")
