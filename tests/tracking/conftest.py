import pytest

from coinkeras.tracking.pose.template_aligner import TemplateAligner


@pytest.fixture(scope="session")
def aligner():
    return TemplateAligner(iteration_count=5)
