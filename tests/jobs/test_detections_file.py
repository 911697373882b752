import json
import resource

import numpy as np
import pytest

from coinkeras.data.output_directory import OutputDirectory
from coinkeras.detection.result import Detections
from coinkeras.jobs.detections_file import DETECTIONS_FILE, open_detections_file

DETECTIONS = Detections(np.array([[1, 2, 3, 4.04]]), np.array([0.5]), ["Münze"])
ENTRY = {"target": "Münze", "bbox": [1, 2, 3, 4], "score": 0.5}


def test_the_list_is_valid_after_every_scene_and_after_a_failed_write(tmp_path):
    path, limits = tmp_path / DETECTIONS_FILE, resource.getrlimit(resource.RLIMIT_FSIZE)
    with OutputDirectory(tmp_path, []) as output, open_detections_file(output) as add_detections:
        add_detections("empty.jpg", DETECTIONS.filter_by_score(1))
        assert json.loads(path.read_bytes()) == []
        add_detections("a.jpg", DETECTIONS)
        add_detections("b.jpg", DETECTIONS)
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 20, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                add_detections("c.jpg", DETECTIONS)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert json.loads(path.read_bytes()) == [ENTRY | {"file_name": n} for n in ("a.jpg", "b.jpg")]
