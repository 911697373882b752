"""List the checkpoints that ship with the package, or show the record of one.

coinkeras zoo
coinkeras zoo name=segmenter_vgg16
"""

from dataclasses import asdict, dataclass

from coinkeras import zoo
from coinkeras.zoo.records import locate_checkpoint

COLUMNS = ("name", "task", "backbone", "size", "licence", "measured")


@dataclass(frozen=True)
class Request:
    """The checkpoint to show.

    Attributes:
        name: A zoo name, a run directory or a .keras file, to print its record; null lists the zoo.
    """

    name: str | None = None


def run_command(request: Request) -> None:
    """Print the table or the record."""
    if request.name:
        for key, value in asdict(zoo.read_record(request.name)).items():
            print(f"{key:<18}{value}")
        return
    rows = [COLUMNS, *map(_format_row, zoo.list_checkpoints())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def _format_row(name: str) -> tuple[str, ...]:
    record = zoo.read_record(name)
    size = f"{locate_checkpoint(name).weights.stat().st_size / 1e6:.1f} MB"
    scores = ", ".join(f"{metric} {value:.2f}" for metric, value in record.scores.items())
    return name, record.task, record.backbone, size, record.licence, scores or "-"
