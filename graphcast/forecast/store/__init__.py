"""Write what comes a frame at a time to resumable stores and to NetCDF files."""
