"""Facts that the compiler, the host and the firmware share. The firmware's header is generated from them."""
