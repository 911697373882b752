"""Packaging. The top-level conf/ is installed as coinkeras.conf."""

from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="coinkeras",
    version="0.2.0",
    description="Track a two-sided object in video, or find an object from a few images of it",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.14,<3.15",  # TensorFlow has no build for 3.15.
    packages=[*find_packages(include=["coinkeras", "coinkeras.*"]), "coinkeras.conf"],
    package_dir={"coinkeras.conf": "conf"},
    package_data={
        "coinkeras.annotation_page": ["static/**/*"],
        "coinkeras.conf": ["**/*.yaml"],
        "coinkeras.models": ["*.safetensors"],
        "coinkeras.zoo": ["**/*.json", "**/*.safetensors"],
    },
    install_requires=[
        "av~=19.2.0",
        "filelock~=4.7.0",
        "flask~=3.1.3",
        "h5py",  # Keras selects the version.
        "huggingface-hub~=2.9.0",
        "hydra-core~=1.4.0rc3",  # 1.3 does not run on Python 3.14.
        "keras~=3.16.0",
        "matplotlib~=3.11.0",
        "natsort~=8.4.0",
        "noto-cjk-sans-jp-regular==0.0.1",  # A font file, for names in overlays.
        "numpy~=2.5.5",  # TensorFlow 2.22 does not import with 2.6.
        "omegaconf~=2.4.1rc2",
        "opencv-python-headless~=5.1.0",
        "pillow~=13.1.0",
        "pillow-heif~=1.10.0",
        "pycocotools~=2.0.11",
        "pydantic~=2.14.0",
        "pyyaml~=6.0.0",
        "safetensors~=0.8.0",
        "tensorboard~=2.22.0",
        "tensorflow~=2.22.1",
        "tqdm~=4.70.0",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]~=2.22.1"],
        "test": [
            "hydra-joblib-launcher~=1.4.0rc3",
            "hypothesis",
            "playwright",
            "pytest",
            "pytest-xdist",
            "scipy",
            "supervision",
        ],
    },
    entry_points={"console_scripts": ["coinkeras = coinkeras.cli.main:main"]},
)
