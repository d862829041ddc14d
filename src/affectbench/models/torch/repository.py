"""Where an `hf:` model's parts come from, and how they are loaded."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from affectbench.core.errors import InputError
from affectbench.core.extras import require
from affectbench.networks.weights import unloaded_weights


@dataclass(frozen=True)
class Repository:
    """A folder or a hub repository. `commit` is known only if the user named a revision."""

    name: str
    commit: str | None = None

    @classmethod
    def at(cls, name: str, revision: object) -> "Repository":
        """A branch or tag is looked up once, so that all parts come from one commit."""
        require("hf", "transformers")
        if revision is None:
            return cls(name)
        if not (isinstance(revision, str) and revision):
            raise InputError(
                "--set revision takes a commit, tag or branch. Put one that looks like a number "
                "in double quotes, as in --set 'revision=\"1.0\"'."
            )
        if Path(name).is_dir():
            raise InputError(f"{name} is a folder and has no revisions. Leave out --set revision.")
        from transformers.utils.hub import cached_file

        # The hub's cache has a folder per commit.
        return cls(name, Path(str(cached_file(name, "config.json", revision=revision))).parent.name)

    @property
    def choices(self) -> dict[str, str]:
        return {"revision": self.commit} if self.commit else {}

    def load(self, part: Any, **options: Any) -> Any:
        """`part` is one of transformers' Auto classes. The repository's own code never runs."""
        pinned = {"revision": self.commit} if self.commit else {}
        return part.from_pretrained(self.name, trust_remote_code=False, **pinned, **options)

    def network(self, part: Any, **options: Any) -> tuple[Any, list[str]]:
        """The network, and the names of the weights that the repository did not supply."""
        network, report = self.load(
            part,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            # Otherwise transformers may download compiled layers, and compute with those.
            use_kernels=False,
            **options,
        )
        return network, unloaded_weights(report)
