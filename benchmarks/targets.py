"""What a workload's figures are held to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """The figure's median over the repeats, or with `worst` its largest, must not pass the limit."""

    label: str
    figure: str
    limit: float
    worst: bool = False
    # Makes the figure a multiple of the least of these systems' medians.
    against: tuple[str, ...] = ()

    @property
    def shown_as(self) -> str:
        return f"times_{self.figure.removesuffix('_s')}" if self.against else self.figure
