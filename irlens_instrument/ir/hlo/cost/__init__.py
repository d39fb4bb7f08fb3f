"""What HLO's instructions and fusions cost."""
