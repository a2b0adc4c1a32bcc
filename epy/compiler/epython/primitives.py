"""What ePython's library needs beyond the kernel language. `inline` lowers each."""

from epy.compiler.primitives import primitive

say = primitive("epython_say")
call = primitive("epython_call")
exp = primitive("epython_exp")
relay = primitive("epython_relay")
physical_core = primitive("epython_physical_core_id")
set_cell = primitive("epython_set_cell")
post = primitive("epython_post")
take_post = primitive("epython_take_post")
has_post = primitive("epython_has_post")
is_taken = primitive("epython_is_taken")
await_taken = primitive("epython_await_taken")
post_reduce = primitive("epython_post_reduce")
