"""What `panel serve app` runs for each visitor. Options follow `--args`."""

import sys

from graphcast_explorer.launch import page_from_arguments

page_from_arguments(sys.argv[1:]).servable(title="GraphCast Explorer")
