"""The one exception that reading raises."""


class InputError(Exception):
    """Input that cannot be read, or a request that it cannot answer.

    The message is for the user: it says what is wrong, where, and what to do.
    """
