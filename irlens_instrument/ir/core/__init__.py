"""One model of an op for every language, and all that is written once on it."""
