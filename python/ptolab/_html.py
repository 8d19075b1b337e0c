"""The parts of a page. Each escapes the text that it is given, but for a table's title."""

import base64
import html
import io
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes

from .errors import InputError

MOST_ROWS = 12
PIXELS_PER_INCH = 96


def _paragraph(text: str) -> str:
    return f"<p>{html.escape(text)}</p>\n"


def _note(text: str) -> str:
    return f'<p class="note">{html.escape(text)}</p>\n' if text else ""


def _figure(draw: Callable[[], Axes], caption: str) -> str:
    try:
        draw()
    except InputError as error:
        return _note(f"No picture: {error}.")
    figure, image = pyplot.gcf(), io.BytesIO()
    figure.savefig(image, format="png", dpi=1.5 * PIXELS_PER_INCH, metadata={"Software": None})
    pyplot.close(figure)
    return (
        f'<figure><img alt="{html.escape(figure.axes[0].get_title("left"))}" '
        f'width="{figure.get_figwidth() * PIXELS_PER_INCH:.0f}" '
        f'src="data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}">'
        f"<figcaption>{html.escape(caption)}</figcaption></figure>\n"
    )


def _cell(value: Any) -> str:
    if value != value or value is None:
        return ""
    return f"{value:.2f}" if isinstance(value, float) else html.escape(str(value))


def _table(title: str, rows: pd.DataFrame, most: int = MOST_ROWS) -> str:
    if rows.empty:
        return ""
    kinds = [' class="number"' if pd.api.types.is_numeric_dtype(dtype) else "" for dtype in rows.dtypes]

    def line(tag: str, cells: Iterable[Any]) -> str:
        tags = (f"<{tag}{kind}>{_cell(cell)}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))
        return f"<tr>{''.join(tags)}</tr>\n"

    body = "".join(line("td", row) for row in rows.head(most).itertuples(index=False))
    count = f" ({most} of {len(rows)})" if len(rows) > most else ""
    return (
        f'<h3>{title}{count}</h3><div class="table"><table>\n{line("th", rows.columns)}{body}</table></div>\n'
    )
