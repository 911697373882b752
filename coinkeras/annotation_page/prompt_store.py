"""The page's view of prompts.json. The file is the only copy, so an editor may change it too."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

from pydantic import BaseModel

from coinkeras.data.prompts import Prompt
from coinkeras.data.prompts_file import (
    PROMPTS_FORMAT,
    PromptsByObject,
    parse_prompts,
    read_prompts_file,
    serialize_prompts,
    write_prompts_file,
)
from coinkeras.errors import InputError


class NamedPrompts(BaseModel):
    """An object's name, and its entries of prompts.json."""

    name: str
    prompts: list[Any]


class PromptDocument(BaseModel):
    """All prompts, as the page exchanges them.

    Attributes:
        revision: A hash of the saved prompts; in an update, of those that it replaces.
        objects: A list, because JavaScript would reorder names that are integers.
    """

    revision: str
    objects: list[NamedPrompts]


class PromptStore:
    """Reads and replaces a prompts file. Thread-safe.

    Args:
        path: The file, which need not exist.
        validate_group: Raises `InputError` for invalid prompts of one object on one frame.
    """

    def __init__(self, path: Path, validate_group: Callable[[Sequence[Prompt]], object]) -> None:
        self.path, self._validate_group = path, validate_group
        self._known_paths: set[Path] = set()
        self._lock = Lock()

    def read_prompts(self) -> PromptsByObject:
        """Return each object's saved prompts."""
        objects = read_prompts_file(self.path) if self.path.exists() else {}
        self._known_paths |= _collect_paths(objects)
        return objects

    def read_document(self) -> PromptDocument:
        """Return the saved prompts, with their revision."""
        return self._create_document(self.read_prompts())

    def write_document(self, document: PromptDocument) -> PromptDocument:
        """Replace the file atomically, or raise `InputError` and leave it unchanged.

        Args:
            document: The new prompts. They may name only files that the saved prompts have named.

        Returns:
            The saved document.
        """
        entries = {item.name: item.prompts for item in document.objects}
        if len(entries) < len(document.objects):
            raise InputError("Two objects have the same name. Choose another one.")
        objects = parse_prompts({"format": PROMPTS_FORMAT, "objects": entries}, self.path.parent)
        with self._lock:
            saved_objects = self.read_prompts()
            if document.revision != self._create_document(saved_objects).revision:
                raise InputError(
                    f"{self.path.name} was changed in another tab or program. Repeat your edit."
                )
            if not _collect_paths(objects) <= self._known_paths:
                raise InputError(f"The page cannot add a file. Add it to {self.path} in an editor.")
            saved_prompts = {x for prompts in saved_objects.values() for x in prompts}
            for prompts in objects.values():
                for index in {x.frame for x in set(prompts) - saved_prompts} - {None}:
                    self._validate_group([x for x in prompts if x.frame == index])
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_prompts_file(self.path, objects)
        return self._create_document(objects)

    def _create_document(self, objects: PromptsByObject) -> PromptDocument:
        entries = serialize_prompts(objects, self.path.parent)["objects"]
        return PromptDocument(
            revision=hashlib.sha256(json.dumps(entries).encode()).hexdigest(),
            objects=[NamedPrompts(name=name, prompts=items) for name, items in entries.items()],
        )


def _collect_paths(objects: PromptsByObject) -> set[Path]:
    prompts = (x for items in objects.values() for x in items)
    return {path.resolve() for x in prompts for path in x.get_paths().values()}
