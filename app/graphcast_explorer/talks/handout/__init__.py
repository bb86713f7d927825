"""A talk as one HTML file, which the page's own plots draw without a server."""
