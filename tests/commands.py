def run(*arguments, fails=False):
    """What the `graphcast` command prints."""
    from click.testing import CliRunner

    from graphcast.cli import main

    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output
