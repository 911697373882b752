"""Locates and downloads the published weights of pretrained models."""

import errno
import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from coinkeras.errors import InputError

DIRECTORY_VARIABLE = "COINKERAS_WEIGHTS"
FILE_NAME = "model.safetensors"
_WRITE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS)


@dataclass(frozen=True)
class HubModel:
    """A pretrained model on huggingface.co.

    Attributes:
        repository: The repository, as OWNER/NAME.
        licence: The SPDX identifier of the license that the repository states.
        revision: The commit from which the weights are downloaded.
        sha256: The hex digest of the weights file in that commit.
    """

    repository: str
    licence: str
    revision: str
    sha256: str


HUB_MODELS = {
    "vgg16": HubModel(
        "timm/vgg16.tv_in1k",
        "BSD-3-Clause",
        revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
    "resnet18": HubModel(
        "timm/resnet18.a1_in1k",
        "Apache-2.0",
        revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
        sha256="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "mobilenetv3": HubModel(
        "timm/mobilenetv3_large_100.ra_in1k",
        "Apache-2.0",
        revision="96f46a1c52932f27492dff66c72378eb99b443a7",
        sha256="f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    ),
    "dinov2_small": HubModel(
        "facebook/dinov2-small",
        "Apache-2.0",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "sam2_tiny": HubModel(
        "facebook/sam2.1-hiera-tiny",
        "Apache-2.0",
        revision="de431c4043854a71d8101e17995dfe596bf101a5",
        sha256="48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    ),
}


def fetch_weights_file(name: str) -> Path:
    """Return a model's weights file: from $COINKERAS_WEIGHTS if set, else the cache, else the hub.

    Args:
        name: A key of `HUB_MODELS`.

    Returns:
        The path of a local safetensors file.

    Raises:
        InputError: If the file is missing from $COINKERAS_WEIGHTS or cannot be downloaded, or
            if the download has another checksum.
    """
    model = HUB_MODELS[name]
    repository = model.repository
    if directory := os.environ.get(DIRECTORY_VARIABLE):
        path = Path(directory).expanduser() / f"{name}.safetensors"
        if not path.is_file():
            raise InputError(
                f"{path} does not exist. Save {FILE_NAME} of huggingface.co/{repository} there, "
                f"or unset {DIRECTORY_VARIABLE}."
            )
        return path
    import huggingface_hub  # Deferred: the import would add 0.5 s to `coinkeras zoo`.

    cached_path = huggingface_hub.try_to_load_from_cache(
        repository, FILE_NAME, revision=model.revision
    )
    if isinstance(cached_path, str):
        return Path(cached_path)
    try:
        path = _download_weights(model)
    except Exception as error:  # The client's errors share no narrower base class.
        if isinstance(error, OSError) and error.errno in _WRITE_ERRNOS:
            raise InputError(
                f"{huggingface_hub.constants.HF_HUB_CACHE} cannot store {repository}: "
                f"{error.strerror}. Free some space, or set HF_HOME to another directory."
            ) from error
        raise InputError(
            f"{repository} could not be downloaded ({type(error).__name__}). Connect to the "
            f"network once, or save its {FILE_NAME} as DIR/{name}.safetensors and set "
            f"{DIRECTORY_VARIABLE}=DIR."
        ) from error
    _verify_download(path, model)
    return path


def describe_local_weights() -> str:
    """Return the path, size and modification time of each file in $COINKERAS_WEIGHTS, if set.

    It is a cache key for those files. The hub's files need none, since their revisions are pinned.
    """
    directory = os.environ.get(DIRECTORY_VARIABLE)
    paths = sorted(Path(directory).expanduser().glob("*.safetensors")) if directory else []
    files = [(str(x), x.stat().st_size, x.stat().st_mtime_ns) for x in paths if x.is_file()]
    return f"{directory} {files}"


def _verify_download(path: Path, model: HubModel) -> None:
    """Remove a file with another checksum from the cache, and raise `InputError`."""
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    if checksum != model.sha256:
        path.resolve().unlink()
        path.unlink(missing_ok=True)  # The snapshot's symbolic link.
        raise InputError(
            f"The download of {model.repository} has the SHA-256 {checksum}, not {model.sha256}, "
            "and was deleted. Try again, and check HF_ENDPOINT and any proxy."
        )


def _download_weights(model: HubModel) -> Path:
    """Download the weights, with retries for server errors but not for connection errors."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, utils

    # This request raises at once without a connection; `hf_hub_download` would retry for 30 s.
    with suppress(errors.HfHubHTTPError, utils.httpx.ReadError, utils.httpx.ReadTimeout):
        get_hf_file_metadata(hf_hub_url(model.repository, FILE_NAME, revision=model.revision))
    return Path(hf_hub_download(model.repository, FILE_NAME, revision=model.revision))
