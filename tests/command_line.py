"""The command as tests call it: in this process for speed, or as a real one."""

import json
import subprocess
import sys

from typer.testing import CliRunner

from affectbench.cli import app
from affectbench.core.progress import show_progress

COMMAND = (sys.executable, "-m", "affectbench")


def cli(*arguments, status=0):
    """The result has `stdout` and `stderr`. An exception that would be a traceback is raised."""
    try:
        result = CliRunner().invoke(app, [str(word) for word in arguments], catch_exceptions=False)
    finally:
        show_progress(False)
    assert result.exit_code == status, result.output
    return result


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def refusal(*arguments):
    """The message of a command that must end with exit status 2."""
    result = cli(*arguments, status=2)
    assert not result.stdout
    return result.stderr


def process(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def codes(result):
    """The codes of a JSON result's warnings and notes."""
    return {notice["code"] for notice in result["warnings"] + result["notes"]}


def error_code(*arguments):
    """The code of a command's refusal."""
    return refusal(*arguments).rstrip().removesuffix("]").rpartition(" [")[2]
