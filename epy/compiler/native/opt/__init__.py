"""Passes that rewrite machine IR in place. They keep SSA form, and all but `fastmath` keep every result's bits."""
