"""The command line: each verb parses, calls the API and prints."""

import atexit
import gc
import sys
from collections.abc import Callable
from copy import copy
from typing import Annotated

import typer

import affectbench
from affectbench.cli import catalog, data, packs, predict, report, run
from affectbench.cli.exits import Output, checked_output, with_clean_exit
from affectbench.cli.flags import GroupedHelp, with_option_flags

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_VERBS: dict[str, Callable[..., Output]] = {
    "demo": run.demo,
    "list": catalog.list_benchmarks,
    "show": catalog.show,
    "run": run.run,
    "score": run.score,
    "export": data.export,
    "audit": data.audit,
    "compare": report.compare,
    "report": report.report,
    "pack": packs.pack,
    "verify": packs.verify,
    "study": run.study,
    "status": run.status,
    "predict": predict.predict,
    "convert": predict.convert,
    "crops": data.crops,
    "submit": data.submit,
    "fetch": data.fetch,
}
for _name, _verb in _VERBS.items():
    app.command(_name, cls=GroupedHelp)(with_clean_exit(with_option_flags(_verb)))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"affectbench {affectbench.__version__}", flush=True)
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Evaluate visual emotion recognition models under the published protocols.

    \b
    Example:
      affectbench demo
    """


def main() -> None:
    # Indexing a data set makes objects by the million, none garbage: sweeping them is wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # Nor need they be swept when the process ends.
    asked = copy(app)  # Building the flags of the other verbs would slow each start.
    verbs = app.registered_commands
    asked.registered_commands = [verb for verb in verbs if verb.name in sys.argv[1:2]] or verbs
    with checked_output():
        asked(prog_name="affectbench")
