"""Write the scores of `coinkeras evaluate` into the records of the shipped checkpoints.

    python tools/record_scores.py outputs/flips/summary.json outputs/candy/summary.json ...

A score goes to every checkpoint of the evaluated preset, together with their checksums. Earlier
scores are kept unless one of their checkpoints has changed since.
"""

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from coinkeras import zoo
from coinkeras.jobs.evaluate_request import get_dataset_task
from coinkeras.jobs.preset_request import resolve_preset
from coinkeras.zoo.records import get_shipped_files

# With any of these options set, a score is not that of the whole benchmark as it is defined.
NONSTANDARD_OPTIONS = ("clips", "obverse_only", "boxes", "textures")


def has_current_checksums(checksums: dict[str, str]) -> bool:
    """Return whether `checksums` is not empty and matches the shipped checkpoints that it names."""
    shipped = {name: zoo.read_checksum(name) for name in zoo.list_checkpoints()}
    return bool(checksums) and checksums.items() <= shipped.items()


def read_score(path: Path) -> tuple[str, float, dict[str, str]]:
    """Read a summary, or exit unless it scores a shipped preset's defaults on a whole dataset.

    Args:
        path: A summary.json of `coinkeras evaluate`.

    Returns:
        The score's name, such as "flips J (fast)", its value, and the checkpoints' checksums.
    """
    summary = json.loads(path.read_bytes())
    config: dict[str, Any] = summary["config"]
    if not has_current_checksums(config.get("checksums", {})):
        raise SystemExit(f"{path} does not score the shipped weights. Evaluate again.")
    task = get_dataset_task(config["dataset"])
    defaults = json.loads(json.dumps(asdict(resolve_preset(task, config["preset"]))))
    changed_options = [name for name in NONSTANDARD_OPTIONS if config.get(name)]
    changed_options += [name for name in defaults if config.get(name) != defaults[name]]
    if changed_options:
        raise SystemExit(f"{path} was scored with another {changed_options[0]}. Evaluate again.")
    group, metric = ("mean", "J") if task == "tracking" else ("figures", "AP50")
    name = f"{Path(config['data']['root']).name} {metric} ({config['preset']})"
    return name, round(summary[group][metric], 3), config["checksums"]


def record_scores(summaries: list[Path]) -> None:
    """Remove the outdated scores of every shipped record, and add those of `summaries`."""
    scores = list(map(read_score, summaries))
    for checkpoint in zoo.list_checkpoints():
        record = zoo.read_record(checkpoint)
        if not has_current_checksums(record.scored_checksums):
            record = replace(record, scores={}, scored_checksums={})
        for name, value, checksums in scores:
            if checkpoint in checksums:
                record.scores[name] = value
                record.scored_checksums.update(checksums)
        record.save(get_shipped_files(checkpoint).record)
        print(f"{checkpoint}: {record.scores}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("summaries", type=Path, nargs="*", help="summary.json files")
    record_scores(parser.parse_args().summaries)
