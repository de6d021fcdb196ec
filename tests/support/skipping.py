import os

import pytest


def require(program, is_installed):
    """Skip a test that needs a missing program, or fail it where nothing may be skipped."""
    if not is_installed:
        stop = pytest.fail if os.environ.get("HORUS_TEST_REQUIRE_SERVICES") else pytest.skip
        stop(f"{program} is not installed, so the tests that use it cannot run.")
