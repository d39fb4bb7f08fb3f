"""Recording: `trace()` blocks, the adapters that they wake, and the writing of a dump."""
