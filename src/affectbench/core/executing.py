"""Where a run's jobs are done. No choice here but `threads` can change a prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from affectbench.core.errors import InputError, require_choice

IN_PROCESS, LOCAL, SLURM = EXECUTORS = ("in-process", "local", "slurm")


@dataclass(frozen=True)
class ExecutorOptions:
    """`processes` jobs run at once, with `threads` each. `slurm` holds submitit's parameters.

    Each local process sees one of `devices`, which are spelled as in CUDA_VISIBLE_DEVICES.
    """

    executor: str | None = None
    processes: int | None = None
    devices: Sequence[str] = ()
    threads: int | None = None
    slurm: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_choice("--executor", self.executor, EXECUTORS)
        if any(count is not None and count < 1 for count in (self.processes, self.threads)):
            raise InputError("--processes and --threads must be 1 or more.")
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
