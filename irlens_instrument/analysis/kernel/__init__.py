"""What each line of a kernel does on the hardware, and what it missed."""
