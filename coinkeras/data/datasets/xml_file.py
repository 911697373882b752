"""XML annotation files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from coinkeras.data.images import read_bytes
from coinkeras.errors import InputError


@contextmanager
def open_xml_file(path: Path, format_name: str) -> Iterator[ElementTree.Element]:
    """Parse an XML file. A missing or invalid field inside the `with` block is an `InputError`.

    Args:
        path: The file.
        format_name: The format's name in the error message.

    Yields:
        The root element.
    """
    try:
        yield ElementTree.fromstring(read_bytes(path))
    except InputError:
        raise
    except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
        raise InputError(
            f"{path} is not in the {format_name} format ({error!r}). Export it again."
        ) from error
