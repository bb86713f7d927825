"""Maps, globes, charts and widgets. They take data and callbacks, never the session."""
