"""Locate and read the bytes: files, GRIB, stores and feeds. Fields keep their own names here."""
