import shutil
import subprocess

from tests.conftest import unavailable


def run(*arguments, fails=False):
    """What the `graphcast` command prints."""
    from click.testing import CliRunner

    from graphcast.cli import main

    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def cdo(*arguments):
    """The words that cdo prints, which must not warn."""
    if not shutil.which("cdo"):
        unavailable("needs cdo")
    done = subprocess.run(["cdo", "-s", *map(str, arguments)], capture_output=True, text=True)
    assert not (done.returncode or done.stderr), done.stderr
    return done.stdout.split()
