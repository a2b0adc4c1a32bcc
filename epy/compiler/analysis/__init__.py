"""Questions about typed IR. An analysis changes nothing, and learns what a node does from its declared effects."""
