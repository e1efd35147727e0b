import subprocess
import sys

import pytest

from bayesdecide.inputs.limits import require_memory


def test_more_than_the_machine_has_is_refused_with_the_remedy():
    require_memory(50e6, "the draws", "ask for fewer")
    with pytest.raises(MemoryError, match=r"The draws would take 1,000,000.00 GB.*Ask for fewer\.$"):
        require_memory(1e15, "the draws", "ask for fewer")


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced address-space limit")
def test_a_memory_cap_is_respected():
    code = """
import resource
from bayesdecide.inputs.limits import require_memory
resource.setrlimit(resource.RLIMIT_AS, (400_000_000, 400_000_000))
require_memory(100e6, "the first", "")
require_memory(399e6, "the second", "")
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MemoryError: The second would take 0.40 GB" in result.stderr
