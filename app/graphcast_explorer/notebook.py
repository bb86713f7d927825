"""What it takes for the page to work in JupyterLab with no network."""

import sys
from functools import cache

import geoviews as gv
import panel as pn


def in_notebook() -> bool:
    return "ipykernel" in sys.modules


def load_extensions() -> None:
    """A notebook gets its scripts inline, in the cell that shows the page; a server has its own."""
    if in_notebook():
        gv.extension("bokeh", inline=True, logo=False)
        pn.extension(inline=True)
    else:
        _load_for_server()


@cache
def _load_for_server() -> None:
    gv.extension("bokeh")
