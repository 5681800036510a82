"""Results describe themselves once, and that serves the terminal and the notebook."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from mlgoscope.core.errors import printable
from mlgoscope.core.numbers import number_text

# Every worker imports this module, and pandas would double the time that one takes to start.
if TYPE_CHECKING:
    import pandas as pd

_CODE_LINES = 200
_LONG_CONSTANT = re.compile(r'(?<=dense<)["\[][^>]{100,}(?=>)|(?<== \{)[^{}]{100,}(?=\};)')


class Heading(str):
    """A title within a report."""


@dataclass(frozen=True)
class Code:
    """A block of source text within a report."""

    text: str
    language: str


Block: TypeAlias = "str | pd.DataFrame | Code"


class Reportable:
    """A result that prints as text and displays as HTML."""

    def _report(self) -> Iterator[Block]:
        raise NotImplementedError

    def __str__(self) -> str:
        return printable("\n\n".join(map(_as_text, self._report())))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {next(self._report())}>"

    def _repr_html_(self) -> str:
        return as_html(self._report())


def as_html(blocks: Iterable[Block]) -> str:
    return f"<div>{''.join(map(_as_html, blocks))}</div>"


def shorten_literals(text: str) -> str:
    """Shorten the big literals in MLIR or C++. Every line keeps its number."""
    return "\n".join(
        _LONG_CONSTANT.sub(lambda match: f"{match[0][:40]} … {len(match[0]):,} characters", line)
        if len(line) > 100
        else line
        for line in text.split("\n")
    )


def _as_text(block: Block) -> str:
    if isinstance(block, str):
        return block
    if isinstance(block, Code):
        return shorten_literals(block.text)
    if block.empty:
        return "(none)"
    return block.to_string(index=False, float_format=number_text, max_colwidth=90)


def _as_html(block: Block) -> str:
    if isinstance(block, str):
        tag = "h4" if isinstance(block, Heading) else "p"
        return f'<{tag} style="white-space: pre-wrap">{html.escape(block)}</{tag}>'
    if isinstance(block, Code):
        return _highlighted(block)
    return block.to_html(index=False, float_format=number_text, border=0, na_rep="")


def _highlighted(code: Code) -> str:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    lines = shorten_literals(code.text).splitlines()
    if len(lines) > _CODE_LINES:
        lines[_CODE_LINES:] = [f"// … {len(lines) - _CODE_LINES:,} more lines"]
    formatter = HtmlFormatter(noclasses=True, cssstyles="max-height: 30em; overflow: auto")
    return highlight("\n".join(lines), get_lexer_by_name(code.language), formatter)
