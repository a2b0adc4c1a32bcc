"""The intermediate representation: functions as control-flow graphs of nodes over variables.

Both front ends make it without types. Specialising gives each function a typed copy for each way in which it is
called, and the passes rewrite those.
"""

from epy.compiler.ir.arrays import *  # noqa: F403
from epy.compiler.ir.channels import *  # noqa: F403
from epy.compiler.ir.complexes import *  # noqa: F403
from epy.compiler.ir.control import *  # noqa: F403
from epy.compiler.ir.core import *  # noqa: F403
from epy.compiler.ir.exceptions import *  # noqa: F403
from epy.compiler.ir.objects import *  # noqa: F403
from epy.compiler.ir.operations import *  # noqa: F403
from epy.compiler.ir.tasks import *  # noqa: F403
from epy.compiler.ir.units import *  # noqa: F403
from epy.compiler.ir.wide import *  # noqa: F403
