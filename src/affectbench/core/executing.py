"""Where a run's jobs are done. Only the hardware and `threads` can change a prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from affectbench.core.errors import InputError
from affectbench.core.flags import SETTINGS, Options, comma_list, option

IN_PROCESS, LOCAL, SLURM = EXECUTORS = ("in-process", "local", "slurm")


@dataclass(frozen=True)
class ExecutorOptions(Options):
    """Where jobs run. `slurm` holds submitit's parameters, and `array_size`.

    Each local process sees one of `devices`: CUDA cards, numbered within CUDA_VISIBLE_DEVICES.
    """

    executor: str | None = option("Where jobs run. Default: here.", choices=EXECUTORS)
    processes: int | None = option("Jobs at a time, each in its own process.", least=1)
    devices: Sequence[str] = option(
        "A GPU for each local process.", "0,1", default=(), syntax=comma_list(str.strip, "names")
    )
    threads: int | None = option("Threads per job. Default: its share of the cores.", least=1)
    slurm: Mapping[str, Any] = option(
        "As in partition=gpu, gpus_per_node=1, time=240. Repeatable.",
        "KEY=VALUE",
        default={},
        syntax=SETTINGS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.devices and self.kind != LOCAL:
            raise InputError("--devices goes with --executor local only.")
        if self.slurm and self.kind != SLURM:
            raise InputError("--slurm goes with --executor slurm only.")
        if self.processes and self.kind == IN_PROCESS:
            raise InputError("--processes goes with --executor local or slurm.")

    @property
    def kind(self) -> str:
        """The executor asked for, by name or through one of its own options."""
        local = self.processes or self.devices
        return self.executor or (SLURM if self.slurm else LOCAL if local else IN_PROCESS)

    def over(self, stored: "ExecutorOptions") -> "ExecutorOptions":
        """These options, with the stored ones where these are silent and they still apply."""
        chosen = {name: value for name, value in vars(self).items() if value}
        same_kind = self.executor in (None, stored.kind)
        return ExecutorOptions(
            **(vars(stored) if same_kind else {"threads": stored.threads}) | chosen
        )
