"""Large constants as compilers print them, among them what XLA writes only for a GPU."""

import pytest

from irlens_instrument.dumps.constants import without_constants_in_code, without_constants_in_ir


def numbers(count, form="{}"):
    return ", ".join(form.format(31337 + number) for number in range(count))


IR = {
    "hlo": lambda n: f"  %c = f32[{n}]{{0}} constant({{{numbers(n)}}}), metadata={{}}\n  %d = f32[] constant(7)\n",
    "fusion log": lambda n: f'hlo: "HloModule m\\n  c.1 = f32[{n}]{{0}} constant({{{numbers(n)}}})\\n  d = add()"',
    "tuple": lambda n: f"  %c = (f32[{n}]{{0}}) constant(( f32[{n}] {{{numbers(n)}}} ))\n",
    "mlir": lambda n: f"%0 = stablehlo.constant dense<[{numbers(n)}]> : tensor<{n}xi32>\n",
}
CODE = {
    "llvm": lambda n: f"@t = internal constant [{n} x i32] [{numbers(n, 'i32 {}')}], align 4\n",
    "ptx": lambda n: f".visible .global .align 256 .b32 table[{n}] = {{{numbers(n)}}};\n",
}


@pytest.mark.parametrize("language", IR | CODE)
def test_more_than_64_elements_go_and_the_rest_stays(language):
    clear = without_constants_in_ir if language in IR else without_constants_in_code
    text = (IR | CODE)[language]
    assert clear(text(64)) == text(64)
    cleared = clear(text(65))
    assert "3133" not in cleared and cleared.startswith(text(65).partition(" = ")[0])


def test_bytes_go_unless_they_are_a_padded_scalar_or_a_message():
    def line(name, content):
        return f'@{name} = private constant [64 x i8] c"{content}", align 64\n'

    kept = line("scalar", r"\00\00\C0\7F" + r"\00" * 60) + line(".str.1", "x" * 64)
    cleared = without_constants_in_code(kept + line("0", r"\80\D2F]" * 16))
    assert cleared.startswith(kept + "@0 = private constant [64 x i8] undef, align 64 ; elided constant sha256=")
