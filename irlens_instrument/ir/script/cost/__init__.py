"""What Relax's operators and TIR's statements cost."""
