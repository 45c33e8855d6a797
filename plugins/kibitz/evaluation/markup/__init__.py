"""This package writes tables as terminal text, Markdown, LaTeX or HTML, and escapes all names."""

from kibitz.evaluation.markup.html import as_html
from kibitz.evaluation.markup.latex import as_latex
from kibitz.evaluation.markup.markdown import as_markdown
from kibitz.evaluation.markup.table import Cell, Document, Line, Table, cell_of
from kibitz.evaluation.markup.terminal import as_terminal

__all__ = [
    "Cell",
    "Document",
    "Line",
    "Table",
    "as_html",
    "as_latex",
    "as_markdown",
    "as_terminal",
    "cell_of",
]
