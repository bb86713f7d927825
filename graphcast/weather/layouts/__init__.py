"""Make what was read canonical, file by file, and merge it: axes, times, names, units and rain."""
