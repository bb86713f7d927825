"""Learn a closure for Lorenz 96 through its solver, which is GraphCast's idea in miniature."""

from graphcast.lorenz96.lab import experiment, simulate
from graphcast.lorenz96.system import System, runge_kutta

__all__ = ["System", "experiment", "runge_kutta", "simulate"]
