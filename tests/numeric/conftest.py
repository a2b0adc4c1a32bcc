import numpy as np
import pytest
from numeric import builds


@pytest.fixture(params=["fused", "doubted"])
def c(request):
    """The routines on the host: as the manual describes the FPU, and with its unconfirmed points reversed."""
    with np.errstate(all="ignore"):
        yield builds.host(doubted=request.param == "doubted")
