"""How a StableHLO snapshot marks a constant that is left out, and the comment that stands in for it."""

ELIDED = "dense_resource<__elided__>"
DIGEST = "// elided constant"
