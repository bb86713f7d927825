"""Download files and read remote stores, through a cache on disk."""
