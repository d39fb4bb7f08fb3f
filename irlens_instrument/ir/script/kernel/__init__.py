"""What the statements of a GPU kernel do on the hardware, and which optimizations they missed."""
