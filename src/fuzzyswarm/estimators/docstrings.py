"""Completing an estimator's docstring from its bases', so that each entry is written once."""

import inspect
import re

_HEADING = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+) : .*(?:\n +.*)*", re.MULTILINE)


def _sections(cls: type) -> dict[str, str]:
    """Return a class's own numpydoc sections by heading. The text before them has none."""
    parts = _HEADING.split(inspect.cleandoc(cls.__doc__ or ""))
    return dict(zip(["", *parts[1::2]], map(str.strip, parts[::2]), strict=True))


def with_inherited_entries(cls: type) -> str:
    """Return the docstring with every parameter and attribute that the class inherits."""
    own = _sections(cls)
    bases = [_sections(base) for base in cls.__mro__[:0:-1] if "fuzzyswarm." in base.__module__]
    merged = {}
    for heading in ("Parameters", "Attributes"):
        text = "\n".join(sections.get(heading, "") for sections in [*bases, own])
        merged[heading] = "\n".join(
            {found[1]: found[0] for found in _ENTRY.finditer(text)}.values()
        )
    sections = {"": ""} | merged | {name: own[name] for name in own if name not in merged}
    headed = (f"{name}\n{'-' * len(name)}\n{text}".strip() for name, text in sections.items())
    return "\n\n".join(headed)
