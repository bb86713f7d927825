"""List the values that settings can take, where `graphcast --help` can read them quickly."""

from typing import Literal

Method = Literal["noise", "tendencies", "lagged", "analyses"]  # of making members differ
Precision = Literal["float32", "bfloat16"]  # as torch names them
Regrid = Literal["auto", "conservative", "none"]  # whether to average to a common grid
Interpolation = Literal["bilinear", "conservative"]
NetworkName = Literal["graphcast", "weathernext2"]
