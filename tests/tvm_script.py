"""Small programs in TVMScript's syntax, for dumps in which a test decides what each pass does."""


def function(name, *statements):
    return "".join(f"{line}\n" for line in (f"def {name}(a):", *(f"    {each}" for each in statements), ""))


def calls(count, **replaced):
    return [replaced.get(f"at{n}", f"T.call(a, {n})") for n in range(count)]
