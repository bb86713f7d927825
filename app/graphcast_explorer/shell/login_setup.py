"""`panel serve --setup` runs this file, so that its login works as `graphcast-explorer`'s does."""

from graphcast_explorer.panel_workarounds import mend_login

mend_login()
