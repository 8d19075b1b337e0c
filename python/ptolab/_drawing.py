"""What all pictures share."""

from typing import Any

from matplotlib.axes import Axes

PALETTE = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#8C6D31", "#6A51A3", "#B5BD2B"]
BESIDE: dict[str, Any] = {
    "frameon": False,
    "loc": "upper left",
    "bbox_to_anchor": (1, 1),
    "fontsize": "small",
}
IDLE, OTHER = "#DDDDDD", "#999999"


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _titled(ax: Axes, title: str) -> Axes:
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    return ax


def _label(value: Any) -> str:
    """Dollar signs in a user's names would start a formula."""
    text = f"{value:g}" if isinstance(value, float) and value % 1 else str(value).removesuffix(".0")
    return text.replace("$", r"\$")
