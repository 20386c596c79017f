"""Users' text, as matplotlib has to be given it."""

_LONGEST_NAME = 36


def literal(text: str) -> str:
    """Matplotlib reads `$` as mathematics, and hides a label that starts with `_`."""
    return ("\N{ZERO WIDTH SPACE}" if text.startswith("_") else "") + text.replace("$", r"\$")


def shortened(name: str) -> str:
    """A name that leaves room for the axes. Names often differ only at their ends."""
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 13]}\N{HORIZONTAL ELLIPSIS}{name[-12:]}"
