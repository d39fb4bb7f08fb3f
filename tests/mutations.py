"""Random damage to a text, and what may come of it."""

import re

from support import cli

FRAGMENTS = [
    *"{}()[]\"',=%#:@\\\n\t ",
    *("/*", "//", '"""', "ROOT ", "ENTRY ", "-1", "0", "9" * 25, "9" * 5000, "{...}", "while", "calls=%x", "é²", "\0"),
    *("def ", "for ", "if x:\n", "with ", "T.region(", "T.grid(", "} do {", "loc(", "<=[", "mesh[", "```", "\ud7ff"),
    *("^bb1", "#blocked", "\n// -----// IR Dump After X (x) //----- //\n", "\nAfter Running Pass: name: x,\n", "{-#"),
]


def mutated(text, generator):
    for _ in range(generator.choice([1, 1, 2, 8])):
        pieces = re.findall(r"\w+|\W", text) if generator.random() < 0.7 else text.splitlines(keepends=True)
        at, other = generator.randrange(len(pieces) + 1), generator.randrange(len(pieces) + 1)
        match generator.randrange(9):
            case 0:
                del pieces[at:]
            case 1 | 2:
                del pieces[at : at + generator.choice([1, 1, 5])]
            case 3 | 4 | 5:
                pieces[at : at + generator.randrange(2)] = pieces[other : other + 1]
            case _:
                pieces[at : at + generator.randrange(2)] = [generator.choice(FRAGMENTS)]
        text = "".join(pieces)
    return text


class Outcomes:
    """A refusal is allowed each time. Refusing everything would survive any damage, so a share must be answers."""

    def __init__(self):
        self.are_answers = []

    def survives(self, *arguments):
        result = cli(*arguments, code=None)
        assert result.code in (0, 1) or (result.code == 2 and result.err.startswith("irlens: ")), arguments
        self.are_answers.append(result.code != 2)

    @property
    def answered(self):
        return sum(self.are_answers) / len(self.are_answers)
