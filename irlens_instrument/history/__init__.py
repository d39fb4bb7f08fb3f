"""The hops between the snapshots of a compile, and the links of an op across them."""
